//! Reads from a module's text which names it may define, so that no Python is started to learn that it has none.
//! It errs towards too many: the worker has the last word.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use brine_functions::{NameKind, PythonNames};

use crate::protocol::name_kind;

/// Returns the kind and the file name of the module at `path`, such as `salt/states/file.py` or `_modules/a/__init__.py`.
pub(crate) fn module_at(path: &str) -> Option<(NameKind, &str)> {
    let stem = path.strip_suffix("/__init__.py").or_else(|| path.strip_suffix(".py"))?;
    let mut parts = stem.rsplit('/');
    let (name, folder) = (parts.next()?, parts.next()?);
    Some((name_kind(folder.trim_start_matches('_'))?, name)).filter(|_| !name.starts_with('_'))
}

pub(crate) fn add(names: &mut PythonNames, kind: NameKind, stem: &str, source: &str) {
    let (mut modules, mut functions) = (BTreeSet::from([stem]), BTreeSet::new());
    // The name that the last statement at the top level defined or assigned.
    let mut statement = "";
    for line in source.trim_start_matches('\u{feff}').lines() {
        let code = line.trim_start();
        let defined = code.strip_prefix("def ").map(|rest| identifier(rest.trim_start()));
        let assigned = Some(identifier(code)).filter(|name| code[name.len()..].trim_start().starts_with('='));
        let is_top_level = line.starts_with(|first: char| first.is_alphabetic() || first == '_');
        if is_top_level {
            statement = defined.or(assigned).unwrap_or_default();
        }
        let is_copy = code.contains("alias_function") || code.contains("namespaced_function");
        functions.extend(defined.or(assigned.filter(|_| is_top_level || is_copy)));
        match statement {
            "__func_alias__" => functions.extend(quoted_words(code)),
            "__virtualname__" | "__virtual_aliases__" => modules.extend(quoted_words(code)),
            "__virtual__" if code.contains("return") => modules.extend(quoted_words(code)),
            _ => {}
        }
    }
    functions.retain(|name| !name.is_empty() && !name.starts_with('_'));
    for module in modules {
        let known = names.0.entry(kind).or_default().entry(module.to_owned()).or_default();
        known.extend(functions.iter().map(|&name| name.to_owned()));
    }
}

/// Adds the modules in a folder on this machine, whose kind is `kind` as Salt spells it.
pub fn add_folder(names: &mut PythonNames, kind: &str, folder: &Path) {
    let Some(kind) = name_kind(kind) else { return };
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let file = if path.is_dir() { path.join("__init__.py") } else { path.clone() };
        let stem = path.file_stem().and_then(|stem| stem.to_str()).filter(|stem| !stem.starts_with('_'));
        if let Some(stem) = stem.filter(|_| file.extension().is_some_and(|extension| extension == "py"))
            && let Ok(source) = fs::read(&file)
        {
            add(names, kind, stem, &String::from_utf8_lossy(&source));
        }
    }
}

fn identifier(text: &str) -> &str {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').next().unwrap_or_default()
}

fn quoted_words(code: &str) -> impl Iterator<Item = &str> {
    code.split(['"', '\'']).skip(1).step_by(2).filter(|word| !word.is_empty() && identifier(word) == *word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_known_under_each_name_that_it_may_take() {
        let source = "__virtualname__ = 'site'\n__func_alias__ = {\n  'list_': \"list\",\n}\n\
                      def __virtual__():\n    return 'pkg' if ok else (False, 'no apt here')\n\
                      def list_():\n    local = 1\n    return 'word'\ndef _private(): pass\nsame = list_\n";
        let mut names = PythonNames::default();
        add(&mut names, NameKind::Function, "facts", source);
        for name in ["site.list", "pkg.list_", "facts.same", "site"] {
            assert!(names.contains(NameKind::Function, name), "{name}");
        }
        for name in ["site._private", "site.local", "word"] {
            assert!(!names.contains(NameKind::Function, name), "{name}");
        }
        assert!(!names.contains(NameKind::State, "site.list"));
    }

    #[test]
    fn only_modules_and_states_have_names() {
        assert_eq!(module_at("_modules/a/__init__.py"), Some((NameKind::Function, "a")));
        assert_eq!(module_at("py3/salt/states/file.py"), Some((NameKind::State, "file")));
        for path in ["_modules/a/b.py", "_modules/_a.py", "_grains/a.py", "_states/a.txt", "salt/modules/__init__.py"] {
            assert_eq!(module_at(path), None, "{path}");
        }
    }
}

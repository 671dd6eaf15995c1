//! Holds the workspace to the layout in `docs/architecture.md`. It is here because this crate compiles first.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Maps each name to the names that it uses.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn crates_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn reachable(graph: &Graph, from: &str) -> BTreeSet<String> {
    let (mut found, mut next) = (BTreeSet::new(), vec![from]);
    while let Some(name) = next.pop() {
        next.extend(graph.get(name).into_iter().flatten().filter(|&it| found.insert(it.clone())).map(String::as_str));
    }
    found
}

/// Reads the table whose rows are a crate, its job, and the crates that it may use.
fn allowed(page: &str) -> Graph {
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<BTreeSet<_>>();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate ")).take_while(|line| line.starts_with('|'));
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').collect();
        Some((quoted(cells.get(1)?).pop_first()?, quoted(cells.get(3)?)))
    };
    rows.filter_map(row).collect()
}

#[test]
fn each_crate_uses_only_what_the_architecture_allows() {
    let allowed = allowed(&fs::read_to_string(crates_folder().join("../docs/architecture.md")).unwrap());
    let crates = entries(&crates_folder());
    assert_eq!(crates.iter().map(|path| stem(path)).collect::<BTreeSet<_>>(), allowed.keys().cloned().collect());
    for folder in crates {
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let section = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
        let used = section.take_while(|line| !line.starts_with('['));
        let used = used.filter_map(|line| line.strip_prefix("brine-")?.split(['.', ' ']).next());
        let may_use = reachable(&allowed, &stem(&folder));
        let forbidden: Vec<_> = used.filter(|&name| !may_use.contains(name)).collect();
        assert!(forbidden.is_empty(), "{} may not use {forbidden:?}", stem(&folder));
    }
}

/// Returns the code of a file, or of all files in a folder, without comments and unit tests.
fn code(path: &Path) -> String {
    if stem(path) == "tests" {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    let lines = text.split("#[cfg(test)]\nmod tests {").take(1).flat_map(str::lines);
    let own = lines.filter(|line| !line.trim_start().starts_with("//")).map(|line| format!("{line}\n"));
    own.chain(entries(path).iter().map(|entry| code(entry))).collect()
}

/// Returns the words that follow `prefix`, as `a` and `b` do in `crate::{a, b::c}`.
fn named_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let mut words = Vec::new();
    for rest in code.split(prefix).skip(1) {
        words.extend(word(rest));
        let mut depth = 0;
        for (position, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => words.extend(word(&rest[position + 1..])),
                _ => {}
            }
        }
    }
    words
}

#[test]
fn the_modules_of_the_master_and_the_daemon_import_each_other_in_no_circle() {
    let mut circles = Vec::new();
    for name in ["site", "check", "master", "orchestrate", "daemon", "api"] {
        let mut modules = Graph::new();
        let root = code(&crates_folder().join(name).join("src/lib.rs"));
        // A name that the crate's root passes on counts as its module's.
        let origin = |word: &str| {
            let exports = root.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
            let export = exports
                .map(|it| it.trim_start_matches("self::"))
                .find(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| own == word));
            export.and_then(|it| it.split("::").next()).unwrap_or(word).to_owned()
        };
        for path in entries(&crates_folder().join(name).join("src")).into_iter().filter(|path| stem(path) != "lib") {
            let code = code(&path);
            let siblings = if path.is_file() { named_after("super::", &code) } else { Vec::new() };
            let used =
                named_after("crate::", &code).into_iter().chain(siblings).map(origin).filter(|it| *it != stem(&path));
            modules.entry(stem(&path)).or_default().extend(used);
        }
        assert!(modules.values().flatten().any(|used| modules.contains_key(used)), "no import was found in {name}");
        let in_circle = modules.keys().filter(|&module| reachable(&modules, module).contains(module));
        circles.extend(in_circle.map(|module| format!("{name}::{module}")));
    }
    assert!(circles.is_empty(), "these import themselves through others: {circles:?}");
}

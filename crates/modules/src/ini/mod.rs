//! INI files. One that changes is laid out as Salt lays it out; comments and unknown lines stay.

mod functions;
mod section;
mod states;

use std::path::Path;

use brine_functions::{Result, fail};
use brine_system::Writer;
use brine_system::fs::Permissions;
use brine_value::{Map, Value, map};

use crate::shared::effect::Effect;
use crate::shared::encoding::Encoding;
use crate::shared::settings::require_one_line;
use crate::shared::text::TextFile;

pub use self::section::{Section, Separator};

#[derive(Debug)]
pub struct Ini {
    file: TextFile,
    separator: Separator,
    /// What comes before the first heading.
    top: Section,
    sections: Vec<(String, Section)>,
}

fn heading(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']').filter(|name| !name.is_empty())
}

pub fn change(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before.into(), "after" => after.into() }
}

impl Ini {
    /// A file that is not there is empty.
    pub fn read(path: &Path, separator: Separator, encoding: Option<Encoding>) -> Result<Self> {
        let file = TextFile::open_as(path, encoding)?;
        let text = file.text.clone();
        let mut ini = Self { file, separator: separator.clone(), top: Section::default(), sections: Vec::new() };
        let lines: Vec<_> = text.lines().collect();
        for block in lines.chunk_by(|_, next| heading(next).is_none()) {
            match block.split_first().and_then(|(first, body)| Some((heading(first)?, body))) {
                Some((name, body)) => ini.open(name).read(body, &separator),
                None => ini.top.read(block, &separator),
            }
        }
        Ok(ini)
    }

    fn text(&self) -> String {
        let sections = self.sections.iter().map(|(name, body)| format!("\n[{name}]\n{}", body.text(&self.separator)));
        let text = self.top.text(&self.separator) + &sections.collect::<String>();
        text.trim_start_matches('\n').to_owned()
    }

    pub fn open(&mut self, name: &str) -> &mut Section {
        let position = self.sections.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.sections.push((name.to_owned(), Section::default()));
            self.sections.len() - 1
        });
        &mut self.sections[position].1
    }

    /// `None` is the top of the file.
    pub fn section(&mut self, name: Option<&str>) -> Option<&mut Section> {
        let Some(name) = name else { return Some(&mut self.top) };
        self.sections.iter_mut().find(|(known, _)| known == name).map(|(_, section)| section)
    }

    pub fn remove_section(&mut self, name: &str) -> Option<Map> {
        self.sections.extract_if(.., |(known, _)| known == name).last().map(|(_, section)| section.options())
    }

    /// The top's options, and each section's as a mapping.
    pub fn describe(&self) -> Map {
        let sections = self.sections.iter().map(|(name, section)| (name.into(), section.options().into()));
        self.top.options().into_iter().chain(sections).collect()
    }

    /// Sets what `wanted` holds, in the shape of [`Ini::describe`]. Returns each change.
    pub fn update(&mut self, wanted: &Map) -> Result<Map> {
        let (separator, mut changes) = (self.separator.clone(), Map::new());
        for (key, value) in wanted {
            let name = key.to_string();
            let Value::Map(options) = value else {
                changes.extend(set(&mut self.top, [(key, value)], &separator)?);
                continue;
            };
            require_one_line("a section's name", &name)?;
            let is_new = self.section(Some(&name)).is_none();
            let section = self.open(&name);
            let edits = set(section, options, &separator)?;
            if is_new {
                changes.insert(name, change(Value::Null, section.options()));
            } else if !edits.is_empty() {
                changes.insert(name, edits);
            }
        }
        Ok(changes)
    }

    /// Removes what `wanted` does not hold. Returns each change.
    pub fn prune(&mut self, wanted: &Map) -> Map {
        let find = |map: &Map, name: &str| map.iter().find(|(key, _)| key.to_string() == name).map(|(_, v)| v.clone());
        let prune = |section: &mut Section, kept: &Map| -> Map {
            let keys = section.options().into_iter().map(|(key, _)| key.to_string());
            let unwanted = keys.filter(|key| find(kept, key).is_none_or(|value| value.as_map().is_some()));
            unwanted.map(|key| (key.clone(), change(section.remove(&key), Value::Null))).collect()
        };
        let mut changes = prune(&mut self.top, wanted);
        self.sections.retain_mut(|(name, section)| {
            let kept = find(wanted, name).and_then(|options| options.as_map().cloned());
            let edits = match &kept {
                Some(kept) => prune(section, kept),
                None => change(section.options(), Value::Null),
            };
            changes.extend((!edits.is_empty()).then(|| (name.as_str().into(), edits.into())));
            kept.is_some()
        });
        changes
    }
}

fn set<'a>(
    section: &mut Section,
    options: impl IntoIterator<Item = (&'a Value, &'a Value)>,
    separator: &Separator,
) -> Result<Map> {
    let mut changes = Map::new();
    for (key, value) in options {
        if value.as_map().is_some() {
            fail!("the option '{key}' holds a mapping, but sections do not nest");
        }
        let (key, value) = (key.to_string(), value.to_string());
        require_one_line("an option's name", &key)?;
        let old = section.get(&key);
        if old.map(str::trim) != Some(value.trim()) {
            changes.insert(&key, change(old, &value));
            section.set(&key, &value, separator);
        }
    }
    Ok(changes)
}

impl Effect for Ini {
    fn perform(self, writer: &Writer) -> Result<()> {
        self.file.save(writer, &self.text(), None, Permissions::default())
    }
}

#[cfg(test)]
mod tests {
    use brine_value::yaml;

    use super::*;

    const FILE: &str = "top=1\n[a]\n; note\n  ext = x\n  ext = y\n\n#port = 80\nflag\nlist = 1\n   2\n\n[b]\nk=v\n";

    fn parse(text: &str, no_spaces: bool) -> Ini {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Ini::read(file.path(), Separator::new("=", no_spaces), None).unwrap()
    }

    fn wanted(text: &str) -> Map {
        yaml::load(text).unwrap().as_map().unwrap().clone()
    }

    #[test]
    fn an_edit_keeps_comments_repeats_and_continued_values() {
        let mut ini = parse(FILE, false);
        let changes = ini.update(&wanted("{top: 1, a: {port: 81, ext: y}, c: {}}")).unwrap();
        assert_eq!(changes, wanted("{a: {port: {before: null, after: '81'}}, c: {before: null, after: {}}}"));
        let text = "top = 1\n\n[a]\n; note\next = x\next = y\n\nport = 81\nflag\nlist = 1\n   2\n\n[b]\nk = v\n\n[c]\n";
        assert_eq!(ini.text(), text);
        assert_eq!(parse(text, false).text(), text);
    }

    #[test]
    fn pruning_leaves_only_what_is_wanted() {
        let mut ini = parse(FILE, true);
        assert_eq!(ini.prune(&wanted("{b: {k: w}}")).keys().cloned().collect::<Value>().to_string(), "['top', 'a']");
        assert_eq!(ini.text(), "[b]\nk=v\n");
    }
}

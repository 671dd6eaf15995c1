//! The `Host` names of an OpenSSH client config.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_value::glob;

use super::{Backend, Context};
use crate::entry::{Entry, Field, Inventory};
use crate::{Error, Place, text};

/// OpenSSH's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;

/// Each keyword that a roster has a key for. The rest are left to the connection.
const KEYWORDS: [(&str, &str); 4] =
    [("hostname", "host"), ("user", "user"), ("port", "port"), ("identityfile", "priv")];

#[derive(Hash)]
struct Block {
    patterns: Vec<String>,
    place: Place,
    /// Roster keys and their values.
    settings: Vec<(&'static str, String, Place)>,
}

pub(super) fn load(context: &Context, path: &Path) -> Result<Arc<Inventory>, Error> {
    let mut blocks = Vec::new();
    let folder = path.parent().unwrap_or(path);
    read(path, folder, vec!["*".into()], &mut blocks, 0)?;
    context.cached(Backend::SshConfig, path, &blocks, || Ok(inventory(&blocks)))
}

/// Appends the blocks of one file, whose first lines fall under `patterns`.
fn read(path: &Path, folder: &Path, patterns: Vec<String>, blocks: &mut Vec<Block>, depth: usize) -> Result<(), Error> {
    let (text, source) = (text::read(path)?, Place::file(path));
    let mut block = Block { patterns, place: source.clone(), settings: Vec::new() };
    for (line, place) in text::content_lines(&text, &source) {
        let (keyword, rest) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
        let keyword = keyword.to_lowercase();
        let words = || {
            let words = shlex::split(rest.trim_start_matches([' ', '\t', '='])).filter(|words| !words.is_empty());
            words.ok_or_else(|| place.error(format!("{keyword} has no value, or a quote that is not closed")))
        };
        let mut start = |patterns| {
            blocks.push(std::mem::replace(&mut block, Block { patterns, place: place.clone(), settings: Vec::new() }));
        };
        match keyword.as_str() {
            "host" => start(words()?),
            // Only the connection can judge the other conditions.
            "match" => start(if rest.trim().eq_ignore_ascii_case("all") { vec!["*".into()] } else { Vec::new() }),
            "include" if depth == MAX_INCLUDE_DEPTH => return Err(place.error("the files include each other")),
            "include" => {
                let resumed = Block { patterns: block.patterns.clone(), place: place.clone(), settings: Vec::new() };
                blocks.push(std::mem::replace(&mut block, resumed));
                for file in words()?.iter().flat_map(|pattern| files(&folder.join(text::expand_home(pattern)))) {
                    read(&file, folder, block.patterns.clone(), blocks, depth + 1)?;
                }
            }
            _ => {
                if let Some((_, key)) = KEYWORDS.into_iter().find(|&(name, _)| name == keyword) {
                    block.settings.push((key, words()?.swap_remove(0), place.clone()));
                }
            }
        }
    }
    blocks.push(block);
    Ok(())
}

/// The files that a path with wildcards stands for.
fn files(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern.iter().map(|part| part.to_string_lossy()) {
        let within = |folder: &PathBuf| -> Vec<PathBuf> {
            if !glob::is_pattern(&part) {
                return vec![folder.join(&*part)];
            }
            let names = text::list(&Path::new(".").join(folder)).unwrap_or_default();
            names.iter().filter(|name| glob::matches(&part, name)).map(|name| folder.join(name)).collect()
        };
        paths = paths.iter().flat_map(within).collect();
    }
    paths.retain(|path| path.is_file());
    paths
}

fn names_a_user(path: &str) -> bool {
    path.starts_with('~') && !path.starts_with("~/")
}

fn is_name(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '!'])
}

fn inventory(blocks: &[Block]) -> Inventory {
    let (mut entries, mut positions) = (Vec::new(), HashMap::new());
    for block in blocks {
        for name in block.patterns.iter().filter(|pattern| is_name(pattern)) {
            positions.entry(name).or_insert_with(|| {
                entries.push(Entry::new(name, block.place.clone()));
                entries.len() - 1
            });
        }
    }
    for block in blocks.iter().filter(|block| !block.settings.is_empty()) {
        if block.patterns.iter().all(|pattern| is_name(pattern)) {
            block.patterns.iter().for_each(|name| block.apply(&mut entries[positions[name]]));
        } else {
            entries.iter_mut().filter(|entry| block.covers(&entry.id)).for_each(|entry| block.apply(entry));
        }
    }
    Inventory { entries, ..Inventory::default() }
}

impl Block {
    fn covers(&self, name: &str) -> bool {
        let mut excluded = self.patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
        self.patterns.iter().any(|pattern| glob::matches(pattern, name))
            && !excluded.any(|pattern| glob::matches(pattern, name))
    }

    /// The first value for each key wins.
    fn apply(&self, entry: &mut Entry) {
        for (key, value, place) in &self.settings {
            let value = match *key {
                "host" => value.replace("%h", &entry.id).replace("%%", "%"),
                "priv" => value.replace("%d/", "~/"),
                _ => value.clone(),
            };
            // A key's other tokens depend on the connection, which reads this file too.
            let is_deferred = *key == "priv" && (value.contains(['%', '$']) || names_a_user(&value));
            if !entry.has(key) && !is_deferred {
                entry.fields.push(Field::new(key, value, place));
            }
        }
    }
}

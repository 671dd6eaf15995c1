//! apt's sources, in both of their formats. An edit touches only the entry concerned.

mod entry;
pub mod keys;
mod stanza;

use std::path::{Path, PathBuf};

use brine_functions::Result;
use brine_system::Writer;

use crate::shared::control;
use crate::shared::effect::Effect;
use crate::shared::settings::{self, Rewrite};

pub use self::entry::Entry;

pub const MAIN_FILE: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

struct SourceFile {
    path: PathBuf,
    /// Lines, or in a `.sources` file paragraphs.
    blocks: Vec<String>,
    is_edited: bool,
}

impl SourceFile {
    fn new(path: PathBuf, text: &str) -> Self {
        let blocks: Vec<_> =
            if has_stanzas(&path) { control::paragraphs(text).collect() } else { text.lines().collect() };
        Self { path, blocks: blocks.into_iter().map(str::to_owned).collect(), is_edited: false }
    }

    fn has_stanzas(&self) -> bool {
        has_stanzas(&self.path)
    }

    fn entries_of(&self, block: &str) -> Vec<Entry> {
        if self.has_stanzas() { stanza::entries(block) } else { Entry::parse(block).into_iter().collect() }
    }

    fn block_for(&self, entry: &Entry, model: &str) -> Result<String> {
        if self.has_stanzas() { stanza::of(entry, model) } else { Ok(entry.to_string()) }
    }

    fn text(&self) -> String {
        if !self.has_stanzas() {
            return settings::join_lines(&self.blocks);
        }
        self.blocks.iter().map(|block| format!("{}\n", block.trim_end())).collect::<Vec<_>>().join("\n")
    }
}

/// An entry, and where it stands. It is good until the next edit.
pub struct Found {
    pub entry: Entry,
    pub path: PathBuf,
    block: usize,
}

impl Found {
    /// Only a line has room for a comment.
    pub fn is_line(&self) -> bool {
        !has_stanzas(&self.path)
    }
}

fn has_stanzas(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sources")
}

pub struct Sources(Vec<SourceFile>);

impl Sources {
    /// Those that apt reads, and those in `also`.
    pub fn read(also: Option<&Path>) -> Result<Self> {
        let mut paths: Vec<_> =
            std::fs::read_dir(FOLDER).into_iter().flatten().flatten().map(|item| item.path()).collect();
        paths.retain(|path| path.is_file() && path.extension().is_some_and(|it| it == "list" || it == "sources"));
        paths.sort();
        paths.insert(0, MAIN_FILE.into());
        paths.extend(also.map(Path::to_owned).filter(|path| !paths.contains(path)));
        paths
            .into_iter()
            .map(|path| Ok(SourceFile::new(path.clone(), &settings::read(path)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn entries(&self) -> impl Iterator<Item = Found> {
        self.0.iter().flat_map(|file| {
            let blocks = file.blocks.iter().enumerate();
            blocks.flat_map(move |(block, text)| {
                file.entries_of(text).into_iter().map(move |entry| Found { entry, path: file.path.clone(), block })
            })
        })
    }

    fn edit(&mut self, path: &Path, edit: impl Fn(&mut SourceFile) -> Result<()>) -> Result<()> {
        self.0.iter_mut().filter(|file| file.path == path).try_for_each(|file| {
            file.is_edited = true;
            edit(file)
        })
    }

    pub fn replace(&mut self, old: &Found, new: Option<&Entry>) -> Result<()> {
        self.edit(&old.path, |file| {
            let Some(model) = file.blocks.get(old.block) else { return Ok(()) };
            let mut blocks = if file.has_stanzas() { stanza::without(model, &old.entry) } else { Vec::new() };
            blocks.extend(new.map(|entry| file.block_for(entry, model)).transpose()?);
            file.blocks.splice(old.block..=old.block, blocks);
            Ok(())
        })
    }

    /// Adds an entry at the end of one of the files that were read, or makes it that file's only content.
    pub fn add(&mut self, path: &Path, entry: &Entry, alone: bool) -> Result<()> {
        self.edit(path, |file| {
            file.blocks.retain(|_| !alone);
            file.block_for(entry, "").map(|block| file.blocks.push(block))
        })
    }
}

impl Effect for Sources {
    /// A file in `sources.list.d` goes with its last entry.
    fn perform(self, writer: &Writer) -> Result<()> {
        self.0.iter().filter(|file| file.is_edited).try_for_each(|file| {
            if file.path.starts_with(FOLDER) && file.blocks.iter().all(|block| file.entries_of(block).is_empty()) {
                return writer.remove(&file.path).map(drop);
            }
            Rewrite::new(&file.path, file.text()).perform(writer)
        })
    }
}

#[cfg(test)]
impl Sources {
    pub fn of_texts(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|(path, text)| SourceFile::new(path.into(), text)).collect())
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(SourceFile::text).collect()
    }
}

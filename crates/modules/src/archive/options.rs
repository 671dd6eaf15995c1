//! The options of `tar` and `unzip` that trees pass. brine runs neither program, so it reads them itself.

use std::path::Path;

use brine_functions::{Result, fail};
use brine_value::glob;

use super::Format;
use crate::cmd::invocation::split_words;

/// These ask for what happens anyway. The compression is told from the content.
const TAR_LETTERS: &str = "xfvzjJap";
const TAR_WORDS: &[&str] = &[
    "auto-compress",
    "bzip2",
    "extract",
    "gunzip",
    "gzip",
    "lzma",
    "overwrite",
    "preserve-permissions",
    "same-owner",
    "same-permissions",
    "ungzip",
    "verbose",
    "wildcards",
    "xz",
];
const UNZIP_LETTERS: &str = "oq";

#[derive(Debug, PartialEq, Eq)]
pub struct Options {
    pub strip_components: usize,
    pub keeps_owners: bool,
    pub keeps_modes: bool,
    excluded: Vec<String>,
}

impl Options {
    pub fn parse(format: Format, text: &str) -> Result<Self> {
        let keeps_owners = rustix::process::geteuid().is_root();
        let mut options = Self { strip_components: 0, keeps_owners, keeps_modes: true, excluded: Vec::new() };
        let mut words = split_words(text)?.into_iter();
        while let Some(word) = words.next() {
            let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
            let is_all_of = |letters: &str| word.trim_start_matches('-').chars().all(|letter| letters.contains(letter));
            match (format, name.strip_prefix("--")) {
                (Format::Tar, Some("strip" | "strip-component" | "strip-components")) => {
                    let Ok(count) = value().parse() else { fail!("{name} needs a number") };
                    options.strip_components = count;
                }
                (Format::Tar, Some("exclude")) => options.excluded.push(value()),
                (Format::Tar, Some("no-same-owner")) => options.keeps_owners = false,
                (Format::Tar, Some("no-same-permissions")) => options.keeps_modes = false,
                (Format::Tar, Some(long)) if TAR_WORDS.contains(&long) => {}
                (Format::Tar, None) if is_all_of(TAR_LETTERS) => {}
                (Format::Zip, None) if is_all_of(UNZIP_LETTERS) => {}
                _ => fail!("brine does not support the archive option '{word}'"),
            }
        }
        Ok(options)
    }

    /// As in `tar`, a pattern can match any run of a name's parts.
    pub fn excludes(&self, name: &Path) -> bool {
        self.excluded.iter().any(|pattern| {
            name.ancestors().map(Path::to_string_lossy).any(|head| {
                let tails = head.match_indices('/').filter_map(|(slash, _)| head.get(slash + 1..));
                tails.chain([&*head]).any(|part| glob::matches(pattern.trim_end_matches('/'), part))
            })
        })
    }
}

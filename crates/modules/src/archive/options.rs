//! The options of `tar` and `unzip` that trees pass. brine runs neither program, so it reads them itself.

use std::path::Path;

use brine_functions::{Result, fail};
use brine_value::glob;

use super::Format;
use crate::cmd::invocation::split_words;

/// These ask for what happens anyway. The compression is told from the content.
const TAR_LETTERS: &str = "xfvzjJapS";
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
    "xz",
    "lzip",
    "zstd",
    "sparse",
    "anchored",
    "wildcards-match-slash",
];
const UNZIP_LETTERS: &str = "oq";

#[derive(Debug, PartialEq, Eq)]
pub struct Options {
    pub strip_components: usize,
    pub keeps_owners: bool,
    pub keeps_modes: bool,
    pub keeps_times: bool,
    pub keeps_old_files: bool,
    pub has_numeric_owners: bool,
    excluded: Vec<String>,
    /// The members to take, or none for all.
    wanted: Vec<String>,
    has_wildcards: bool,
    is_anchored: bool,
}

impl Options {
    pub fn parse(format: Format, text: &str) -> Result<Self> {
        let keeps_owners = rustix::process::geteuid().is_root();
        let mut options = Self {
            strip_components: 0,
            keeps_owners,
            keeps_modes: true,
            keeps_times: true,
            keeps_old_files: false,
            has_numeric_owners: false,
            excluded: Vec::new(),
            wanted: Vec::new(),
            has_wildcards: format == Format::Zip,
            is_anchored: true,
        };
        let mut is_first = true;
        let mut words = split_words(text)?.into_iter();
        while let Some(word) = words.next() {
            let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
            // Only the first word may be letters without a dash.
            let has_letters = is_first || word.starts_with('-');
            let is_all_of = |letters: &str| word.trim_start_matches('-').chars().all(|letter| letters.contains(letter));
            match (format, name.strip_prefix("--")) {
                (Format::Tar, Some("strip" | "strip-component" | "strip-components")) => {
                    let Ok(count) = value().parse() else { fail!("{name} needs a number") };
                    options.strip_components = count;
                }
                (Format::Tar, Some("exclude")) => options.excluded.push(value()),
                (Format::Tar, Some("no-same-owner")) => options.keeps_owners = false,
                (Format::Tar, Some("no-same-permissions")) => options.keeps_modes = false,
                (Format::Tar, Some("numeric-owner")) => options.has_numeric_owners = true,
                (Format::Tar, Some("touch")) => options.keeps_times = false,
                (Format::Tar, Some("skip-old-files")) => options.keeps_old_files = true,
                (Format::Tar, Some("wildcards")) => options.has_wildcards = true,
                (Format::Tar, Some("no-anchored")) => options.is_anchored = false,
                (Format::Tar, Some("owner" | "group")) => {
                    fail!("tar ignores '{word}' when it extracts; use 'user' and 'group'")
                }
                (Format::Tar, Some(long)) if TAR_WORDS.contains(&long) => {}
                (Format::Tar, None) if has_letters && is_all_of(&format!("{TAR_LETTERS}om")) => {
                    options.keeps_owners &= !word.contains('o');
                    options.keeps_times &= !word.contains('m');
                }
                (Format::Zip, None) if has_letters && is_all_of(&format!("{UNZIP_LETTERS}n")) => {
                    options.keeps_old_files |= word.contains('n');
                }
                _ if !word.starts_with('-') => options.wanted.push(word.trim_end_matches('/').to_owned()),
                _ => fail!("brine does not support the archive option '{word}'"),
            }
            is_first = false;
        }
        Ok(options)
    }

    pub fn excludes(&self, name: &Path) -> bool {
        self.excluded
            .iter()
            .any(|pattern| any_part(name, false, |part| glob::matches(pattern.trim_end_matches('/'), part)))
    }

    pub fn selects(&self, name: &Path) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|wanted| self.is_meant(wanted, name))
    }

    /// Returns a member that was asked for and is none of `names`.
    pub fn unmatched<'a>(&self, names: impl Iterator<Item = &'a Path> + Clone) -> Option<&String> {
        self.wanted.iter().find(|wanted| !names.clone().any(|name| self.is_meant(wanted, name)))
    }

    fn is_meant(&self, wanted: &str, name: &Path) -> bool {
        any_part(
            name,
            self.is_anchored,
            |part| if self.has_wildcards { glob::matches(wanted, part) } else { wanted == part },
        )
    }
}

/// As in `tar`, a pattern can match a folder above a member. Unless it is anchored, it can start after any slash.
fn any_part(name: &Path, is_anchored: bool, matches: impl Fn(&str) -> bool) -> bool {
    name.ancestors().map(Path::to_string_lossy).any(|head| {
        let head = head.trim_end_matches('/');
        let tails = head.match_indices('/').filter(|_| !is_anchored).filter_map(|(slash, _)| head.get(slash + 1..));
        tails.chain([head]).any(&matches)
    })
}

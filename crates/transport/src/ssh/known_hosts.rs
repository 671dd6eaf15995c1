//! Known-hosts files: which lines speak of a host, and adding one.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use russh::keys::PublicKey;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;

use crate::Place;

#[derive(Clone)]
pub(super) struct Line {
    pub marker: Option<Marker>,
    pub key: KeyData,
    pub place: Place,
    hosts: HostPatterns,
}

/// A missing file is empty. Lines that cannot be understood are passed over, as OpenSSH does.
pub(super) fn read(file: &Path) -> io::Result<Vec<Line>> {
    let bytes = match std::fs::read(file) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
        other => other?,
    };
    Ok(parse(file, &String::from_utf8_lossy(&bytes)))
}

pub(super) fn parse(file: &Path, text: &str) -> Vec<Line> {
    let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let lines = numbered.filter(|(_, text)| !text.trim_start().starts_with('#')).filter_map(|(line, text)| {
        let entry: Entry = text.parse().ok()?;
        Some(Line {
            marker: entry.marker().copied(),
            key: entry.public_key().key_data().clone(),
            place: Place { file: file.to_owned(), line },
            hosts: entry.into(),
        })
    });
    lines.collect()
}

impl Line {
    /// `name` is in lower case.
    pub fn speaks_of(&self, name: &str) -> bool {
        match &self.hosts {
            HostPatterns::HashedName { salt, hash } => hashed(salt, name) == Some(*hash),
            HostPatterns::Patterns(patterns) => matches_list(patterns, name),
        }
    }
}

/// Whether one of `patterns` matches, and none of those that start with `!`.
pub(super) fn matches_list(patterns: &[String], name: &str) -> bool {
    let mut excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
    patterns.iter().any(|pattern| matches(pattern, name)) && !excluded.any(|pattern| matches(pattern, name))
}

fn hashed(salt: &[u8], name: &str) -> Option<[u8; 20]> {
    Some(Hmac::<sha1::Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes().into())
}

/// `*` and `?` only: brackets are literal here, which rules out a glob library.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.as_bytes(), name.as_bytes());
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name, last_star) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], ..) => (pattern, last_star) = (rest, Some((rest, name))),
            ([wanted, rest @ ..], [found, more @ ..], _) if *wanted == b'?' || wanted.eq_ignore_ascii_case(found) => {
                (pattern, name) = (rest, more);
            }
            (.., Some((rest, [_, more @ ..]))) => (pattern, name, last_star) = (rest, more, Some((rest, more))),
            _ => return false,
        }
    }
}

pub(super) fn append(file: &Path, name: &str, key: &KeyData, hash_name: bool) -> io::Result<()> {
    if name.contains(|c: char| c.is_whitespace() || ",*?!|#@".contains(c)) {
        return Err(io::Error::other("the name would read as a pattern"));
    }
    let hosts = if hash_name {
        let mut salt = vec![0; 20];
        getrandom::fill(&mut salt).map_err(|cause| io::Error::other(cause.to_string()))?;
        let hash = hashed(&salt, name).ok_or(io::ErrorKind::InvalidInput)?;
        HostPatterns::HashedName { salt, hash }.to_string()
    } else {
        name.to_owned()
    };
    let key = PublicKey::from(key.clone()).to_openssh().map_err(io::Error::other)?;
    if let Some(folder) = file.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(file)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    let separator = if last == [b'\n'] { "" } else { "\n" };
    // One write, so that the lines of several processes do not mix.
    file.write_all(format!("{separator}{hosts} {key}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns() {
        for (pattern, name) in [("*", ""), ("WEB?", "web1"), ("*.a.*", "x.a.a.b"), ("[*]:22??", "[db]:2222")] {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("web", "web1"), ("web?", "web"), ("*.a", "x.a.b"), ("[ab]", "a"), ("", "a")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}

//! The lines of `authorized_keys`.

use std::fmt;

use brine_functions::{Result, fail};
use brine_value::{Map, Value, map};

use super::{decode, fingerprint, is_key_type, key_type, require_key};
use crate::shared::checksum::Algorithm;
use crate::shared::settings::{join_lines, replace_or_append, require_one_line};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Between commas.
    pub options: String,
    pub kind: String,
    pub blob: String,
    pub comment: String,
}

/// Splits at the first `separator` outside of double quotes.
fn split_unquoted(text: &str, separator: fn(char) -> bool) -> (&str, &str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    let split = text.split_once(|c| {
        is_quoted ^= c == '"' && previous != '\\';
        previous = c;
        !is_quoted && separator(c)
    });
    split.unwrap_or((text, ""))
}

fn first_word(text: &str) -> (&str, &str) {
    split_unquoted(text.trim(), char::is_whitespace)
}

impl Key {
    /// `None` for a comment, or a line that holds no key.
    pub fn parse(line: &str) -> Option<Self> {
        Self::split(line).filter(|key| !line.trim_start().starts_with('#') && decode(&key.blob).is_some())
    }

    fn split(line: &str) -> Option<Self> {
        let (options, rest) = Some(first_word(line)).filter(|(word, _)| !is_key_type(word)).unwrap_or(("", line));
        let (kind, rest) = first_word(rest);
        let (blob, comment) = first_word(rest);
        let [options, kind, blob, comment] = [options, kind, blob, comment.trim()].map(str::to_owned);
        is_key_type(&kind).then_some(Self { options, kind, blob, comment })
    }

    /// From a whole line, or from a bare key and perhaps its comment. `self` supplies what that leaves out.
    pub fn completing(&self, given: &str) -> Self {
        let (blob, comment) = first_word(given);
        let bare = || Self { blob: blob.into(), comment: comment.trim().into(), ..self.clone() };
        let key = Self::split(given).unwrap_or_else(bare);
        let or = |own: String, default: &String| if own.is_empty() { default.clone() } else { own };
        Self { options: or(key.options, &self.options), comment: or(key.comment, &self.comment), ..key }
    }

    /// Refuses what `sshd` would not read back as this one key.
    pub fn checked(self) -> Result<Self> {
        require_key(&self.blob)?;
        require_one_line("an authorized key", &self.to_string())?;
        let key = Self { kind: key_type(&self.kind)?.to_owned(), ..self };
        if Self::parse(&key.to_string()).is_none_or(|read| !read.equals(&key)) {
            fail!("the key options '{}' have a space or a quote out of place", key.options);
        }
        Ok(key)
    }

    /// The spacing of a comment does not count.
    pub fn equals(&self, other: &Self) -> bool {
        (&self.options, &self.kind, &self.blob) == (&other.options, &other.kind, &other.blob)
            && self.comment.split_whitespace().eq(other.comment.split_whitespace())
    }

    pub fn describe(&self, algorithm: Algorithm) -> Map {
        let options: Value = self.options.split(',').filter(|option| !option.is_empty()).collect();
        let fingerprint = fingerprint(&self.blob, algorithm);
        map! { "enc" => &self.kind, "comment" => &self.comment, "options" => options, "fingerprint" => fingerprint }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.options.is_empty() { "" } else { " " };
        write!(out, "{}{space}{} {} {}", self.options, self.kind, self.blob, self.comment)
    }
}

/// Keeps the last of the keys that are the same, so that setting them all comes to rest.
pub fn distinct(mut keys: Vec<Key>) -> Vec<Key> {
    let mut seen = std::collections::HashSet::new();
    keys.reverse();
    keys.retain(|key| seen.insert(key.blob.clone()));
    keys.reverse();
    keys
}

pub fn keys(text: &str) -> impl DoubleEndedIterator<Item = Key> {
    text.lines().filter_map(Key::parse)
}

/// In ascending order of how much it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    New,
    Updated,
}

fn holds(line: &str, blob: &str) -> bool {
    Key::parse(line).is_some_and(|key| key.blob == blob)
}

/// Sets every line for the key, since sshd lets the user in by any of them.
pub fn set(text: &mut String, key: &Key) -> Option<Edit> {
    let old: Vec<_> = keys(text).filter(|old| old.blob == key.blob).collect();
    if !old.is_empty() && old.iter().all(|old| old.equals(key)) {
        return None;
    }
    *text = replace_or_append(text, |line| holds(line, &key.blob), &key.to_string());
    Some(if old.is_empty() { Edit::New } else { Edit::Updated })
}

/// Says whether the key was there.
pub fn remove(text: &mut String, blob: &str) -> bool {
    let was_there = text.lines().any(|line| holds(line, blob));
    if was_there {
        *text = join_lines(text.lines().filter(|line| !holds(line, blob)));
    }
    was_there
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(options: &str, kind: &str, blob: &str, comment: &str) -> Key {
        Key { options: options.into(), kind: kind.into(), blob: blob.into(), comment: comment.into() }
    }

    #[test]
    fn options_may_quote_anything() {
        let options = r#"no-pty,command="ssh-add \"a b\" ssh-rsa AAAA""#;
        assert_eq!(Key::parse(&format!("{options} ssh-rsa QUJD a b")), Some(key(options, "ssh-rsa", "QUJD", "a b")));
        assert!(["# ssh-rsa QUJD", "ssh-rsa", "ssh-rsa ?", ""].iter().all(|line| Key::parse(line).is_none()));
    }

    #[test]
    fn a_name_overrides_the_separate_arguments() {
        let defaults = key("no-pty", "ed25519", "", "given");
        assert_eq!(defaults.completing("QUJD").checked().unwrap(), key("no-pty", "ssh-ed25519", "QUJD", "given"));
        assert_eq!(defaults.completing("ssh-rsa QUJD own\n"), key("no-pty", "ssh-rsa", "QUJD", "own"));
        for bad in [key("", "rsa", "?", ""), key("a b", "rsa", "QUJD", ""), key("", "rsa", "QUJD", "a\nssh-rsa REVG")] {
            assert!(bad.checked().is_err());
        }
    }

    #[test]
    fn edits_leave_other_lines_alone() {
        let mut text = "# note\n\nnonsense\nssh-rsa QUJD  a   b".to_owned();
        assert_eq!(set(&mut text, &key("", "ssh-rsa", "QUJD", "a b")), None);
        assert_eq!(set(&mut text, &key("", "ssh-rsa", "REVG", "c")), Some(Edit::New));
        assert_eq!(set(&mut text, &key("no-pty", "ssh-rsa", "REVG", "c")), Some(Edit::Updated));
        assert!(remove(&mut text, "QUJD") && !remove(&mut text, "QUJD"));
        assert_eq!(text, "# note\n\nnonsense\nno-pty ssh-rsa REVG c\n");
    }
}

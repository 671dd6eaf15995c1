//! Regular expressions as Python's `re` reads them.

mod replacement;
mod translate;

use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

pub use replacement::Replacement;

use crate::limits::check_text;
use crate::{Error, Result};

/// This is little enough to refuse an exponential pattern soon.
const MAX_BACKTRACKS: usize = 20_000_000;
/// A pattern with a look-around backtracks a few times at each position, so a long text gets a limit of its own.
const BACKTRACKS_PER_BYTE: usize = 64;

/// Python's `re.I`, `re.M`, `re.S`, `re.X` and `re.A`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignorecase: bool,
    pub multiline: bool,
    pub dotall: bool,
    pub verbose: bool,
    pub ascii: bool,
}

#[derive(Clone, Debug)]
pub struct Regex {
    compiled: fancy_regex::Regex,
    for_long_text: OnceLock<Option<fancy_regex::Regex>>,
    /// The name of each group, from group 1 on.
    names: Vec<Option<String>>,
}

/// Where a pattern and its groups matched.
#[derive(Clone, Debug)]
pub struct Match<'t> {
    text: &'t str,
    spans: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    /// In bytes.
    pub fn range(&self) -> Range<usize> {
        self.spans.first().cloned().flatten().unwrap_or_default()
    }

    /// Group 0 is the whole match. A group that took no part gives `None`.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        self.text.get(self.spans.get(number)?.clone()?)
    }

    /// The groups from 1 on.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = Option<&'t str>> {
        (1..self.spans.len()).map(|number| self.group(number))
    }
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self> {
        let refuse = |problem: &dyn std::fmt::Display| {
            Error::new(format_args!("bad regular expression {}: {problem}", brine_value::repr::string(pattern)))
        };
        let (translated, names) = translate::translate(pattern, flags).map_err(|problem| refuse(&problem))?;
        let built = fancy_regex::RegexBuilder::new(&translated).backtrack_limit(MAX_BACKTRACKS).build();
        let compiled = built.map_err(|error| match error {
            // Its position is one in the translated pattern, which the user never saw.
            fancy_regex::Error::ParseError(_, problem) => refuse(&problem),
            other => refuse(&other),
        })?;
        Ok(Self { compiled, for_long_text: OnceLock::new(), names })
    }

    /// Like [`Regex::new`], for a pattern that a loop may use many times.
    pub(crate) fn cached(pattern: &str, flags: Flags) -> Result<Rc<Self>> {
        const CAPACITY: usize = 32;
        thread_local!(static RECENT: std::cell::RefCell<Vec<(String, Flags, Rc<Regex>)>> = Vec::new().into());
        RECENT.with_borrow_mut(|recent| {
            if let Some((.., regex)) = recent.iter().find(|known| known.0 == pattern && known.1 == flags) {
                return Ok(Rc::clone(regex));
            }
            let regex = Rc::new(Self::new(pattern, flags)?);
            recent.truncate(CAPACITY - 1);
            recent.insert(0, (pattern.to_owned(), flags, Rc::clone(&regex)));
            Ok(regex)
        })
    }

    /// Python's `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.search_from(text, 0)
    }

    /// Python's `re.match`: only at the start of `text`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        Ok(self.search(text)?.filter(|found| found.range().start == 0))
    }

    fn search_from<'t>(&self, text: &'t str, start: usize) -> Result<Option<Match<'t>>> {
        let limit = text.len().saturating_mul(BACKTRACKS_PER_BYTE);
        let build = || fancy_regex::RegexBuilder::new(self.compiled.as_str()).backtrack_limit(limit).build().ok();
        let for_long_text = (limit > MAX_BACKTRACKS).then(|| self.for_long_text.get_or_init(build).as_ref());
        let captures = for_long_text.flatten().unwrap_or(&self.compiled).captures_from_pos(text, start);
        let captures = captures.map_err(|error| Error::new(format_args!("the regular expression gave up: {error}")))?;
        Ok(captures.map(|captures| Match {
            text,
            spans: (0..=self.names.len()).map(|group| Some(captures.get(group)?.range())).collect(),
        }))
    }

    /// Python's `re.finditer`.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = self.search_from(text, next.take()?).transpose()?;
            next = found.as_ref().ok().map(Match::range).and_then(|range| match range.is_empty() {
                true => text.get(range.end..)?.chars().next().map(|c| range.end + c.len_utf8()),
                false => Some(range.end),
            });
            Some(found)
        })
    }

    /// Python's `re.subn`: the new text, and how many matches were replaced. A `count` of 0 replaces all.
    pub fn substitute(&self, text: &str, replacement: &Replacement, count: usize) -> Result<(String, usize)> {
        let (mut out, mut copied, mut replaced) = (String::new(), 0, 0);
        for found in self.find_all(text).take(if count == 0 { usize::MAX } else { count }) {
            let found = found?;
            out.push_str(text.get(copied..found.range().start).unwrap_or_default());
            for piece in replacement.expand(&found) {
                check_text((out.len() + piece.len()).saturating_sub(text.len()))?;
                out.push_str(piece);
            }
            (copied, replaced) = (found.range().end, replaced + 1);
        }
        Ok((out + text.get(copied..).unwrap_or_default(), replaced))
    }
}

/// Python's `re.escape`.
pub fn escape(text: &str) -> String {
    let escaped = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// What a backslash and `letter` stand for in Python's strings and patterns alike.
pub(crate) fn control_character(letter: char) -> Option<char> {
    "afnrtv".chars().zip("\x07\x0c\n\r\t\x0b".chars()).find_map(|(known, control)| (known == letter).then_some(control))
}

/// The number of the group that `name` names or spells.
fn group_number(names: &[Option<String>], name: &str) -> Result<usize, String> {
    let named = || names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1);
    let number = name.parse().ok().or_else(named).filter(|number| *number <= names.len());
    number.ok_or_else(|| format!("there is no group '{name}'"))
}

/// What digits after a backslash mean.
enum Numbered<'a> {
    Character(char),
    Group(&'a str),
}

/// Reads the digits that `text` starts with: octal if they start with 0 or there are three, and else a group.
fn numbered(text: &str) -> (Numbered<'_>, &str) {
    let run = |radix, most| text.chars().take(most).take_while(|c| c.is_digit(radix)).count();
    if text.starts_with('0') || run(8, 3) == 3 {
        let (digits, rest) = text.split_at(run(8, 3));
        return (Numbered::Character(char::from(u32::from_str_radix(digits, 8).unwrap_or(0) as u8)), rest);
    }
    let (digits, rest) = text.split_at(run(10, 2));
    (Numbered::Group(digits), rest)
}

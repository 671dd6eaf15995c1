//! Finds any of many texts in one pass.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// A shorter text is found only as a whole word: hiding it inside other words would give it away.
pub const DISTINCTIVE: usize = 6;
/// A fault's excerpt cuts a long line short, and ends it so.
const ELLIPSIS: &str = "...";
const LONGEST_EXCERPT: usize = 200;
const SHORTEST_CUT: usize = 4;

#[derive(Default)]
pub struct Matcher {
    texts: BTreeSet<String>,
    /// Each group is under half the size of the one before. An automaton cannot grow, and a job may meet new secrets for
    /// every host, so this keeps the rebuilding from taking quadratic time.
    groups: Vec<Group>,
}

struct Group {
    texts: Vec<String>,
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl Matcher {
    pub const fn new() -> Self {
        Self { texts: BTreeSet::new(), groups: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn extend(&mut self, mut texts: Vec<String>) {
        texts.retain(|text| self.texts.insert(text.clone()));
        if texts.is_empty() {
            return;
        }
        while let Some(smaller) = self.groups.pop_if(|last| last.texts.len() <= 2 * texts.len()) {
            texts.extend(smaller.texts);
        }
        self.groups.push(Group { texts, automaton: OnceLock::new() });
    }

    /// Returns where the texts stand in `text`, in order. Those that overlap are joined.
    pub fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for group in &self.groups {
            let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&group.texts).ok();
            // Only gigabytes of secrets are too many for an automaton. Everything then counts as one.
            let Some(automaton) = group.automaton.get_or_init(build) else {
                return std::iter::once(0..text.len()).collect();
            };
            let places = automaton.find_overlapping_iter(text).map(|found| found.range());
            found.extend(places.filter(|place| place.len() >= DISTINCTIVE || is_word(text, place)));
        }
        if !self.is_empty() {
            found.extend(self.cut_places(text));
        }
        found.sort_by_key(|place| place.start);
        found.dedup_by(|next, last| {
            let overlaps = next.start <= last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        found
    }

    /// Finds the beginnings of texts at the ends of lines that were cut short.
    fn cut_places<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let is_beginning = |part: &str| {
            let next = self.texts.range::<str, _>((Bound::Included(part), Bound::Unbounded)).next();
            part.len() >= SHORTEST_CUT && next.is_some_and(|whole| whole.len() > part.len() && whole.starts_with(part))
        };
        let mut offset = 0;
        text.split('\n').filter_map(move |line| {
            let start = offset;
            offset += line.len() + 1;
            let kept = line.strip_suffix(ELLIPSIS)?;
            let starts = kept.char_indices().rev().take(LONGEST_EXCERPT).map(|(index, _)| index);
            starts.filter(|&index| is_beginning(&kept[index..])).last().map(|index| start + index..start + kept.len())
        })
    }
}

fn is_word(text: &str, place: &Range<usize>) -> bool {
    !text[..place.start].ends_with(char::is_alphanumeric) && !text[place.end..].starts_with(char::is_alphanumeric)
}

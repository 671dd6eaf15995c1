//! What an SLS file may declare, told from its text: for the files, and the branches, that a run did not render.

use std::collections::HashSet;

use brine_value::glob;

/// A computed ID with less of its own text than this could be any.
const MIN_TELLING_LENGTH: usize = 4;

#[derive(Default)]
pub struct Declarations {
    literal: HashSet<String>,
    /// Computed IDs and names, with `*` for each expression.
    patterns: Vec<String>,
    /// It includes other files, or has a macro or an expression write whole IDs.
    pub is_open: bool,
}

impl Declarations {
    pub fn of(text: &str) -> Self {
        let mut found = Self { is_open: text.starts_with("#!") && !text.contains("yaml"), ..Self::default() };
        for line in text.lines().map(str::trim_end) {
            let word = line.trim_start();
            let is_outermost = word.len() == line.len();
            found.is_open |= word == "include:" || word.starts_with("include: ") || word.starts_with("{% include");
            let name = match word.strip_prefix("- ") {
                Some(item) => item.strip_prefix("name: ").unwrap_or(item),
                None if word.starts_with(['#']) || word.starts_with("{%") || word.starts_with("{#") => continue,
                None if is_outermost => word.split_once(": ").map_or(word, |(id, _)| id),
                None => word,
            };
            // An entry of a requisite's list declares nothing.
            if name.contains(": ") {
                continue;
            }
            let name = name.trim_end_matches(':').trim_matches(['"', '\'', ' ']);
            let pattern = without_expressions(name);
            if pattern == name {
                found.literal.insert(pattern);
            } else if pattern.replace('*', "").len() >= MIN_TELLING_LENGTH {
                found.patterns.push(pattern);
            } else {
                found.is_open |= !word.starts_with("- ") || word.starts_with("- name: ");
            }
        }
        found
    }

    pub fn may_have(&self, name: &str) -> bool {
        self.literal.contains(name)
            || self.patterns.iter().any(|pattern| glob::matches(pattern, name))
            || (glob::is_pattern(name) && self.literal.iter().any(|known| glob::matches(name, known)))
    }
}

fn without_expressions(text: &str) -> String {
    let mut parts = text.split("{{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |pattern, part| pattern + "*" + part.split_once("}}").map_or("", |(_, after)| after))
}

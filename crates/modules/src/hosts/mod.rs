//! `/etc/hosts`. Edits leave the same text as Salt's do, so that a host can move between the two.

mod functions;
mod states;

use std::collections::HashMap;
use std::net::IpAddr;

use brine_functions::{Result, fail};
use brine_system::Writer;

use crate::shared::effect::Effect;
use crate::shared::settings::{self, Rewrite, join_lines, require_one_line, require_word};

const PATH: &str = "/etc/hosts";

#[derive(Debug)]
pub struct Hosts {
    lines: Vec<String>,
}

#[derive(Debug)]
pub struct Entry {
    pub address: String,
    pub names: Vec<String>,
    pub comment: Option<String>,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (fields, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = fields.split_whitespace().map(str::to_owned);
        let comment = Some(comment.trim().to_owned()).filter(|comment| !comment.is_empty());
        Some(Self { address: words.next()?, names: words.collect(), comment })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    fn line(&self) -> String {
        let comment = self.comment.as_ref().map(|comment| format!("\t\t# {comment}")).unwrap_or_default();
        format!("{}\t\t{}{comment}", self.address, self.names.join(" "))
    }

    fn validate(&self) -> Result<()> {
        let (address, zone) = self.address.split_once('%').unwrap_or((&self.address, ""));
        if address.parse::<IpAddr>().is_err() || zone.contains(char::is_whitespace) {
            fail!("'{}' is not an IP address", self.address);
        }
        require_one_line("a comment", self.comment.as_deref().unwrap_or_default())?;
        self.names.iter().try_for_each(|name| require_word("host name", name))
    }
}

impl Hosts {
    pub fn read() -> Result<Self> {
        settings::read(PATH).map(|text| Self::parse(&text))
    }

    pub fn parse(text: &str) -> Self {
        Self { lines: text.lines().map(str::to_owned).collect() }
    }

    /// One for each address, with the names of all its lines.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut positions = HashMap::new();
        for entry in self.lines.iter().filter_map(|line| Entry::parse(line)) {
            let position = *positions.entry(entry.address.clone()).or_insert(entries.len());
            match entries.get_mut(position) {
                Some(first) => {
                    first.names.extend(entry.names);
                    first.comment = entry.comment.or(first.comment.take());
                }
                None => entries.push(entry),
            }
        }
        entries
    }

    pub fn entry(&self, address: &str) -> Entry {
        let blank = || Entry { address: address.to_owned(), names: Vec::new(), comment: None };
        self.entries().into_iter().find(|entry| entry.address == address).unwrap_or_else(blank)
    }

    /// Makes `entry` its address's only line. Without names, the address goes.
    pub fn set(&mut self, entry: &Entry) -> Result<()> {
        entry.validate()?;
        let is_old = |line: &String| Entry::parse(line).is_some_and(|old| old.address == entry.address);
        let position = self.lines.iter().position(is_old).unwrap_or(self.lines.len());
        self.lines.retain(|line| !is_old(line));
        if !entry.names.is_empty() {
            self.lines.insert(position, entry.line());
        }
        Ok(())
    }

    /// Says whether the name was new.
    pub fn add(&mut self, address: &str, name: &str) -> Result<bool> {
        let mut entry = self.entry(address);
        let known = entry.names.len();
        let new: Vec<_> = name.split_whitespace().filter(|name| !entry.has(name)).map(str::to_owned).collect();
        entry.names.extend(new);
        if entry.names.len() == known {
            return Ok(false);
        }
        self.align();
        self.set(&entry).map(|()| true)
    }

    /// Says whether the comment was new.
    pub fn set_comment(&mut self, address: &str, comment: &str) -> Result<bool> {
        let (entry, comment) = (self.entry(address), Some(comment.trim().to_owned()));
        if entry.comment == comment {
            return Ok(false);
        }
        self.align();
        self.set(&Entry { comment, ..entry }).map(|()| true)
    }

    /// Says whether the name was there.
    pub fn remove(&mut self, address: &str, name: &str) -> bool {
        let was_there = self.entry(address).has(name);
        self.lines.retain_mut(|line| {
            let Some(entry) = Entry::parse(line).filter(|entry| entry.address == address && entry.has(name)) else {
                return true;
            };
            let others: String = entry.names.iter().filter(|other| *other != name).flat_map(|n| [n, " "]).collect();
            let comment = entry.comment.map(|comment| format!("# {comment}")).unwrap_or_default();
            *line = format!("{address}\t\t{others}{comment}");
            !others.is_empty()
        });
        was_there
    }

    /// Lays every line out alike, and drops the blank ones.
    fn align(&mut self) {
        self.lines.retain_mut(|line| {
            *line = Entry::parse(line).map_or_else(|| line.trim().to_owned(), |entry| entry.line());
            !line.is_empty()
        });
    }
}

impl Effect for Hosts {
    fn perform(self, writer: &Writer) -> Result<()> {
        Rewrite::new(PATH, join_lines(self.lines)).perform(writer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_on_several_lines_is_one_entry() {
        let mut hosts = Hosts::parse("10.0.0.1 a # first\n\n# note\n::1 six\n10.0.0.1 b\n");
        assert_eq!((hosts.add("10.0.0.1", "b"), hosts.add("10.0.0.1", "c")), (Ok(false), Ok(true)));
        assert_eq!(hosts.lines, ["10.0.0.1\t\ta b c\t\t# first", "# note", "::1\t\tsix"]);
        assert!(hosts.remove("::1", "six") && hosts.remove("10.0.0.1", "b") && !hosts.remove("10.0.0.1", "b"));
        assert_eq!(hosts.lines, ["10.0.0.1\t\ta c # first", "# note"]);
    }

    #[test]
    fn only_an_address_can_be_added() {
        assert!(Hosts::parse("").add("10.0.0.256", "a").is_err());
        assert_eq!(Hosts::parse("").add("fe80::1%eth0", "a"), Ok(true));
    }
}

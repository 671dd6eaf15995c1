//! One apt source, in the form of a line in `sources.list`.

use std::fmt;

use brine_value::{Map, map};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub is_enabled: bool,
    /// `deb` or `deb-src`.
    pub kind: String,
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl Entry {
    /// A line that is commented out is a disabled entry.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let body = line.trim_start_matches(['#', ' ', '\t']);
        let (body, comment) = body.split_once('#').unwrap_or((body, ""));
        let (kind, rest) =
            body.split_once(char::is_whitespace).filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) =
            rest.trim_start().strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        let option = |option: &str| option.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        // Only the label of a CD can hold a space, and it stands in brackets.
        let mut is_bracketed = false;
        let words = rest.split(|c: char| {
            is_bracketed = (is_bracketed || c == '[') && c != ']';
            c.is_whitespace() && !is_bracketed
        });
        let mut words = words.filter(|word| !word.is_empty()).map(str::to_owned);
        Some(Self {
            is_enabled: !line.starts_with('#'),
            kind: kind.to_owned(),
            options: options.split_whitespace().map(option).collect::<Option<_>>()?,
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().to_owned(),
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn set_option(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.options.push((name.to_owned(), value)),
        }
    }

    pub fn architectures(&self) -> Vec<&str> {
        self.option("arch").into_iter().flat_map(|names| names.split(',')).collect()
    }

    /// Whether `self`, as asked for, means the entry `found`: the same place, and a component in common if it names any.
    pub fn refers_to(&self, found: &Self) -> bool {
        (&self.kind, self.uri.trim_end_matches('/'), &self.suite)
            == (&found.kind, found.uri.trim_end_matches('/'), &found.suite)
            && (self.components.is_empty() || self.components.iter().any(|name| found.components.contains(name)))
    }

    /// Whether apt would treat the two alike.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let essence = |entry: &Self| {
            let values = |(name, values): &(String, String)| {
                values.split(',').map(|value| format!("{name}={value}")).collect::<Vec<_>>()
            };
            let mut words: Vec<_> = entry.options.iter().flat_map(values).chain(entry.components.clone()).collect();
            words.sort();
            (entry.is_enabled, words)
        };
        self.refers_to(other) && essence(self) == essence(other)
    }

    /// The attributes by which Salt reports a change.
    pub fn describe(&self) -> Map {
        map! {
            "comps" => self.components.clone(),
            "disabled" => !self.is_enabled,
            "dist" => &self.suite,
            "suites" => vec![&self.suite],
            "uri" => &self.uri,
            "uris" => vec![&self.uri],
            "line" => self.to_string(),
            "architectures" => self.architectures(),
            "signedby" => self.option("signed-by").unwrap_or_default(),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.is_enabled { "" } else { "# " }, self.kind)?;
        if !self.options.is_empty() {
            let options: Vec<_> = self.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
            write!(out, " [{}]", options.join(" "))?;
        }
        [&self.uri, &self.suite].into_iter().chain(&self.components).try_for_each(|word| write!(out, " {word}"))?;
        if self.comment.is_empty() { Ok(()) } else { write!(out, " #{}", self.comment) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(line: &str) -> Entry {
        Entry::parse(line).unwrap()
    }

    #[test]
    fn lines_read_back_as_they_were_written() {
        for line in [
            "deb [arch=a,b trusted=yes] http://x s main non-free #note",
            "# deb-src file:/x ./",
            "deb cdrom:[A B]/ s m",
        ] {
            assert_eq!(entry(line).to_string(), line);
        }
        for line in ["", "# deb files go here", "deb http://x", "deb [a=b http://x s", "rpm http://x s"] {
            assert_eq!(Entry::parse(line), None, "{line}");
        }
    }

    #[test]
    fn order_and_a_final_slash_make_no_difference() {
        let wanted = entry("deb [arch=a,b trusted=yes] http://x/ s main extra");
        assert!(wanted.is_equivalent(&entry("deb [ trusted=yes arch=b,a ] http://x s extra main # note")));
        assert!(
            wanted.refers_to(&entry("#deb http://x s main")) && !wanted.is_equivalent(&entry("deb http://x s main"))
        );
        assert!(
            !wanted.refers_to(&entry("deb http://x s other")) && !wanted.refers_to(&entry("deb-src http://x s main"))
        );
    }
}

//! The lines under one heading of an INI file.

use brine_value::{Map, Value};

use crate::shared::settings::join_lines;

/// What stands between a key and its value.
#[derive(Clone, Debug)]
pub struct Separator {
    /// Empty for white space.
    mark: String,
    is_padded: bool,
}

impl Separator {
    pub fn new(mark: &str, no_spaces: bool) -> Self {
        Self { mark: mark.trim().to_owned(), is_padded: !no_spaces }
    }

    fn split<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let line = line.trim_start();
        let (key, value) =
            if self.mark.is_empty() { line.split_once([' ', '\t']) } else { line.split_once(&self.mark) }?;
        (!key.is_empty()).then(|| (key.trim_end(), value.trim_start()))
    }

    fn join(&self, key: &str, value: &str) -> String {
        match self.mark.as_str() {
            "" => format!("{key} {value}"),
            mark if self.is_padded => format!("{key} {mark} {value}"),
            mark => format!("{key}{mark}{value}"),
        }
    }
}

#[derive(Clone, Debug)]
enum Line {
    Option {
        key: String,
        value: String,
    },
    /// A comment, a blank line, or anything else that is kept as it is.
    Other(String),
}

impl Line {
    fn value_of(&self, wanted: &str) -> Option<&str> {
        match self {
            Self::Option { key, value } if key == wanted => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    lines: Vec<Line>,
    /// What follows the heading on its line.
    pub comment: String,
}

impl Section {
    /// Adds the lines that followed a heading.
    pub fn read(&mut self, lines: &[&str], separator: &Separator) {
        let start = lines.iter().position(|line| !line.is_empty()).unwrap_or(lines.len());
        let end = lines.iter().rposition(|line| !line.is_empty()).map_or(start, |last| last + 1);
        let mut option_indent = 0;
        for line in lines.get(start..end).unwrap_or_default() {
            let text = line.trim_start();
            let indent = line.len() - text.len();
            match (self.lines.last_mut(), separator.split(line)) {
                _ if text.is_empty() || text.starts_with(['#', ';']) => self.lines.push(Line::Other((*line).into())),
                (Some(Line::Option { value, .. }), _) if indent > option_indent => *value += &format!("\n{line}"),
                (_, Some((key, value))) => {
                    option_indent = indent;
                    self.lines.push(Line::Option { key: key.into(), value: value.into() });
                }
                (_, None) => self.lines.push(Line::Other((*line).into())),
            }
        }
    }

    pub fn text(&self, separator: &Separator) -> String {
        join_lines(self.lines.iter().map(|line| match line {
            Line::Option { key, value } => separator.join(key, value),
            Line::Other(text) => text.clone(),
        }))
    }

    /// Of a repeated key, the last value counts.
    pub fn options(&self) -> Map {
        let option = |line: &Line| match line {
            Line::Option { key, value } => Some((Value::from(key), Value::from(value))),
            Line::Other(_) => None,
        };
        self.lines.iter().filter_map(option).collect()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.lines.iter().rev().find_map(|line| line.value_of(key))
    }

    /// A new option takes the place of its commented-out twin, if there is one.
    pub fn set(&mut self, key: &str, value: &str, separator: &Separator) {
        let is_twin = |line: &Line| match line {
            Line::Other(text) if text.starts_with('#') => {
                separator.split(text.trim_start_matches('#')).is_some_and(|(commented, _)| commented == key)
            }
            _ => false,
        };
        let position = self.lines.iter().rposition(|line| line.value_of(key).is_some());
        let position = position.or_else(|| self.lines.iter().position(is_twin));
        // A further line that is not indented would be read as an option of its own.
        let lines = value.trim_end().lines().enumerate().filter(|(index, line)| *index == 0 || !line.trim().is_empty());
        let indent = |(index, line): (usize, &str)| match index == 0 || line.starts_with([' ', '\t']) {
            true => line.to_owned(),
            false => format!("    {line}"),
        };
        let new = Line::Option { key: key.into(), value: lines.map(indent).collect::<Vec<_>>().join("\n") };
        match position.and_then(|position| self.lines.get_mut(position)) {
            Some(line) => *line = new,
            None => self.lines.push(new),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        let old = self.get(key).map(str::to_owned);
        self.lines.retain(|line| line.value_of(key).is_none());
        old
    }
}

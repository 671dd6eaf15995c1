//! `key:key:pattern` against grains or pillar. Keys and patterns may hold the delimiter too, so every split is tried.

use brine_jinja::regex::{Flags, Regex};
use brine_value::suggest::slip_of_id;
use brine_value::{Map, Value, glob, lookup};

use super::any;
use crate::{Error, Result, fail};

/// Keeps the number of splits to try, and the recursion, small.
const MAX_PARTS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Debug)]
pub struct NestedPattern {
    expression: String,
    delimiter: String,
    comparison: Comparison,
}

impl NestedPattern {
    pub fn new(expression: String, delimiter: &str, comparison: Comparison) -> Result<Self> {
        if delimiter.is_empty() || !expression.contains(delimiter) {
            fail!("expected a key and a value, as in 'os{delimiter}Debian'");
        }
        if expression.matches(delimiter).count() >= MAX_PARTS {
            fail!("it has more than {MAX_PARTS} parts");
        }
        if let Comparison::Regex = comparison {
            let mut patterns = expression.match_indices(delimiter).map(|(at, _)| &expression[at + delimiter.len()..]);
            // A lone `*` asks whether a mapping has any key.
            let is_sound = |pattern: &str| pattern == "*" || regex(pattern).is_ok();
            if let Some(first) = patterns.next().filter(|first| !is_sound(first) && !patterns.any(is_sound)) {
                regex(first)?;
            }
        }
        Ok(Self { expression, delimiter: delimiter.to_owned(), comparison })
    }

    pub fn text(&self) -> &str {
        &self.expression
    }

    /// Returns the expression that would match `data`, if a key or the value is one slip from it.
    pub fn slip_in(&self, data: &Map) -> Option<String> {
        let (path, pattern) = self.expression.rsplit_once(&self.delimiter)?;
        let Some(found) = lookup::find(data, path, &self.delimiter) else {
            let (key, rest) = self.expression.split_once(&self.delimiter)?;
            let meant = slip_of_id(key, data.keys().filter_map(Value::as_str))?;
            return Some([meant, rest].join(&self.delimiter));
        };
        let values = found.as_list().unwrap_or(std::slice::from_ref(found));
        Some([path, slip_of_id(pattern, values.iter().filter_map(Value::as_str))?].join(&self.delimiter))
    }

    pub fn matches(&self, data: &Map) -> Result<bool> {
        self.matches_below(data, &self.expression)
    }

    fn matches_below(&self, data: &Map, expression: &str) -> Result<bool> {
        any(expression.match_indices(&self.delimiter), |(at, delimiter)| {
            let (path, pattern) = (&expression[..at], &expression[at + delimiter.len()..]);
            if path == "*" {
                return self.matches_anywhere(data, pattern);
            }
            match lookup::find(data, path, delimiter) {
                None => Ok(false),
                Some(Value::Map(map)) => self.matches_map(map, pattern),
                Some(Value::List(items)) => any(items, |item| match item {
                    Value::Map(map) if self.matches_map(map, pattern)? => Ok(true),
                    _ => self.compare(item, pattern),
                }),
                Some(scalar) => self.compare(scalar, pattern),
            }
        })
    }

    /// A mapping matches by one of its keys, or by a further path.
    fn matches_map(&self, map: &Map, pattern: &str) -> Result<bool> {
        Ok(!map.is_empty()
            && (pattern == "*"
                || map.contains_key(pattern)
                || (self.is_comparable(pattern) && any(map.keys(), |key| self.compare(key, pattern))?)
                || self.matches_below(map, pattern)?))
    }

    /// A `*` in place of a key stands for any number of keys.
    fn matches_anywhere(&self, map: &Map, pattern: &str) -> Result<bool> {
        let pattern = pattern.trim_start_matches(&format!("*{}", self.delimiter));
        let matches_value = |value: &Value| match value {
            Value::Map(inner) => self.matches_anywhere(inner, pattern),
            Value::List(items) => any(items, |item| self.compare(item, pattern)),
            scalar => self.compare(scalar, pattern),
        };
        Ok(self.matches_map(map, pattern)? || any(map.values(), matches_value)?)
    }

    fn compare(&self, value: &Value, pattern: &str) -> Result<bool> {
        let text = value.to_string().to_lowercase();
        match self.comparison {
            Comparison::Glob => Ok(glob::matches(&pattern.to_lowercase(), &text)),
            Comparison::Exact => Ok(pattern.to_lowercase() == text),
            Comparison::Regex => Ok(regex(pattern)?.match_start(&text)?.is_some()),
        }
    }

    /// What follows a mapping may hold further keys, so it need not be a regular expression yet.
    fn is_comparable(&self, pattern: &str) -> bool {
        !matches!(self.comparison, Comparison::Regex) || !pattern.contains(&self.delimiter) || regex(pattern).is_ok()
    }
}

fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern, Flags { ignorecase: true, ..Flags::default() })
        .map_err(|cause| Error::during(format_args!("'{pattern}' is not a regular expression"), cause))
}

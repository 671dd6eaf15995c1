//! Keeps what `{{ }}` prints out of a reaction file's YAML. Each printed text is swapped for a marker, the YAML is
//! parsed, and the texts are put back into the values. So only the file's own text decides which keys there are.

use std::cell::RefCell;

use brine_functions::render::PrintHook;
use brine_functions::{Error, Result};
use brine_value::{Map, Value, argument, yaml};

use crate::input::{load_yaml, parse_word};

/// Random, so that no event can hold a marker.
const MARK_BYTES: usize = 12;
const INDEX_DIGITS: usize = 8;

pub struct Insertions {
    mark: String,
    texts: RefCell<Vec<String>>,
    /// The indexes of the markers that stand alone between quotes.
    quoted: RefCell<Vec<usize>>,
}

/// A part of a parsed text.
pub enum Piece<'a> {
    Written(&'a str),
    Inserted(String),
}

impl PrintHook for Insertions {
    fn replace(&self, text: &str, is_captured: bool) -> String {
        let is_word =
            || text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if text.is_empty() || (is_captured && is_word()) {
            return text.to_owned();
        }
        let text = self.text(text);
        let mut texts = self.texts.borrow_mut();
        texts.push(text);
        format!("{}{:0INDEX_DIGITS$}", self.mark, texts.len() - 1)
    }

    fn finish(&self, rendered: &str) {
        let is_quoted = |&(at, _): &(usize, &str)| rendered[..at].ends_with(['"', '\'']);
        let index =
            |(at, mark): (usize, &str)| rendered.get(at + mark.len()..)?.get(..INDEX_DIGITS)?.parse::<usize>().ok();
        self.quoted.borrow_mut().extend(rendered.match_indices(&self.mark).filter(is_quoted).filter_map(index));
    }
}

impl Insertions {
    pub fn new() -> Result<Self> {
        let mut random = [0; MARK_BYTES];
        getrandom::fill(&mut random).map_err(|cause| Error::during("cannot get random bytes", cause))?;
        Ok(Self {
            mark: format!("inserted{}x", hex::encode(random)),
            texts: RefCell::default(),
            quoted: RefCell::default(),
        })
    }

    pub fn pieces<'a>(&self, text: &'a str) -> Vec<Piece<'a>> {
        let mut parts = text.split(&self.mark);
        let mut pieces = Vec::from_iter(parts.next().map(Piece::Written));
        for part in parts {
            let (index, rest) = part.split_at_checked(INDEX_DIGITS).unwrap_or(("", part));
            let inserted = index.parse().ok().and_then(|index: usize| self.texts.borrow().get(index).cloned());
            pieces.extend([Piece::Inserted(inserted.unwrap_or_default()), Piece::Written(rest)]);
        }
        pieces
    }

    pub fn is_in(&self, text: &str) -> bool {
        text.contains(&self.mark)
    }

    pub fn text(&self, text: &str) -> String {
        let join = |whole: String, piece| match piece {
            Piece::Written(text) => whole + text,
            Piece::Inserted(text) => whole + &text,
        };
        self.pieces(text).into_iter().fold(String::new(), join)
    }

    /// What `text` stands for if it is one marker and no more, outside quotes: a value of any type, as YAML would have
    /// read it there.
    pub fn lone_value(&self, text: &str) -> Option<Value> {
        let index: usize = text.strip_prefix(&self.mark).filter(|index| index.len() == INDEX_DIGITS)?.parse().ok()?;
        let inserted = self.texts.borrow().get(index).filter(|_| !self.quoted.borrow().contains(&index))?.clone();
        let is_serialised = inserted.starts_with(['"', '\'', '[', '{']);
        let serialised: Option<Result<_, yaml::Error>> = is_serialised.then(|| load_yaml(&inserted));
        Some(serialised.and_then(Result::ok).unwrap_or_else(|| parse_word(&inserted)))
    }

    pub fn fill(&self, value: Value) -> Value {
        match value {
            Value::Str(text) => self.lone_value(&text).unwrap_or_else(|| self.text(&text).into()),
            Value::List(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Value::Map(map) => {
                map.into_iter().map(|(key, value)| (self.fill(key), self.fill(value))).collect::<Map>().into()
            }
            other => other,
        }
    }

    /// The name and value of a `name=value` whose name the file itself spells out.
    pub fn keyword(&self, word: &str) -> Option<(String, Value)> {
        let (name, value) = argument::split_keyword(word).filter(|(name, _)| !self.is_in(name))?;
        Some((name.to_owned(), self.fill(parse_word(value))))
    }
}

//! Keeps the spelling of the YAML scalars that a merge leaves alone. Readers disagree on what `0644`, `on`, `22:22` and
//! `1.10` mean, so only the same spelling has the same meaning to the program that owns the file.

use brine_value::yaml::{self, Dialect};
use brine_value::{Map, Value};

const SPELT: &str = "\0";
/// These surround a spelling in hex, which the writer then leaves unquoted.
const START: &str = "brine_spelling_";
const END: char = '_';

/// Returns `new` with a stand-in for each scalar that is as in `old`, which was loaded from `text`.
pub fn keep(text: &str, old: &Map, new: &Map) -> Result<Map, yaml::Error> {
    let dialect = Dialect { spelling_prefix: Some(SPELT), ..Dialect::default() };
    let (spelt, _) = yaml::load_dialect(text, &|_, _| false, dialect)?;
    Ok(overlay(spelt.as_map().unwrap_or(old), old, new))
}

/// `spelt` has the entries of `old` in the same order, and `new` has every key of `old`.
fn overlay(spelt: &Map, old: &Map, new: &Map) -> Map {
    let entry = |(position, (key, value)): (usize, (&Value, &Value))| {
        let Some((spelt_key, spelt)) = spelt.iter().nth(position) else { return (key.clone(), value.clone()) };
        let value = match (spelt, old.get(key), value) {
            (_, Some(old), new) if old == new => stand_in(spelt),
            (Value::Map(spelt), Some(Value::Map(old)), Value::Map(new)) => overlay(spelt, old, new).into(),
            _ => value.clone(),
        };
        (stand_in(spelt_key), value)
    };
    new.iter().enumerate().map(entry).collect()
}

fn stand_in(spelt: &Value) -> Value {
    match spelt {
        Value::Str(text) if let Some(spelling) = text.strip_prefix(SPELT) => {
            format!("{START}{}{END}", hex::encode(spelling)).into()
        }
        Value::List(items) => items.iter().map(stand_in).collect(),
        Value::Map(entries) => {
            Value::Map(entries.iter().map(|(key, value)| (stand_in(key), stand_in(value))).collect())
        }
        other => other.clone(),
    }
}

/// Puts each spelling in the place of its stand-in.
pub fn restore(written: &str) -> String {
    let restored = |piece: &str| {
        let (digits, rest) = piece.split_once(END)?;
        Some(String::from_utf8(hex::decode(digits).ok()?).ok()? + rest)
    };
    let mut pieces = written.split(START);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + &restored(piece).unwrap_or_else(|| format!("{START}{piece}")))
}

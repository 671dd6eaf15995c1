//! Python literals with sorted keys, folded to 80 columns.

use brine_value::{Value, repr, sorted_entries};

use super::Indent;
use super::text::{self, spaces, width};

const COLUMNS: usize = 80;

pub(super) fn render(value: &Value, indent: Indent) -> String {
    let step = if let Indent::Spaces(count) = indent { count.into() } else { 1 };
    fold(&with_sorted_keys(value), Place { column: 0, closers: 0 }, step)
}

fn with_sorted_keys(value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::Map(
            sorted_entries(map, true).into_iter().map(|(key, item)| (key.clone(), with_sorted_keys(item))).collect(),
        ),
        Value::List(items) => items.iter().map(with_sorted_keys).collect(),
        scalar => scalar.clone(),
    }
}

/// Where a value starts, and how many characters will follow it on its last line.
#[derive(Clone, Copy)]
struct Place {
    column: usize,
    closers: usize,
}

fn fold(value: &Value, place: Place, step: usize) -> String {
    let flat = repr::repr(value);
    if place.column + width(&flat) + place.closers <= COLUMNS {
        return flat;
    }
    match value {
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| (repr::repr(key) + ": ", value));
            format!("{{{}}}", one_per_line(entries.collect(), place, step))
        }
        Value::List(items) => {
            format!("[{}]", one_per_line(items.iter().map(|item| (String::new(), item)).collect(), place, step))
        }
        Value::Str(text) if !text.is_empty() => literals(text, place).join(&format!("\n{}", spaces(place.column))),
        _ => flat,
    }
}

fn one_per_line(entries: Vec<(String, &Value)>, place: Place, step: usize) -> String {
    let column = place.column + step;
    let lines = entries.iter().enumerate().map(|(index, (label, value))| {
        let closers = if index + 1 == entries.len() { place.closers + 1 } else { 1 };
        format!("{label}{}", fold(value, Place { column: column + width(label), closers }, step))
    });
    let padding = if entries.is_empty() { 0 } else { step.saturating_sub(1) };
    spaces(padding) + &lines.collect::<Vec<_>>().join(&format!(",\n{}", spaces(column)))
}

/// A long string as adjacent literals: one for each line, and more where a line is too wide.
fn literals(text: &str, place: Place) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut unread = text.len();
    for line in text::lines_with_endings(text) {
        let mut piece = String::new();
        for word in words(line) {
            unread -= word.len();
            let closers = if unread == 0 { place.closers } else { 0 };
            if !piece.is_empty() && place.column + width(&repr::string(&format!("{piece}{word}"))) + closers > COLUMNS {
                pieces.push(repr::string(&std::mem::take(&mut piece)));
            }
            piece.push_str(word);
        }
        pieces.push(repr::string(&piece));
    }
    pieces
}

/// Each word with the blanks that follow it.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = line.trim_start_matches(|it: char| !it.is_whitespace()).trim_start();
        let word;
        (word, line) = line.split_at(line.len() - rest.len());
        (!word.is_empty()).then_some(word)
    })
}

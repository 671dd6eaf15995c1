//! Every list in the data as a table, under the keys that lead to it.

use brine_value::{Map, Value, sorted_entries};

use super::text::{Colour, Pen, printable, spaces, width};

const CELL_WIDTH: usize = 50;

type Row = Vec<String>;

/// `None` if some list is not made of rows.
pub(super) fn render(pen: Pen, map: &Map, indent: usize) -> Option<String> {
    let mut out = String::new();
    let margin = spaces(indent);
    for (key, value) in sorted_entries(map, true) {
        let (key, rule) = (pen.write(Colour::BoldGrey, &key.to_string()), pen.write(Colour::BoldGrey, "----------"));
        out += &format!("{margin}{key}:\n{margin}{rule}\n");
        match value {
            Value::Map(inner) => out += &render(pen, inner, indent + 4)?,
            Value::List(items) if !items.is_empty() => out += &grid(pen, &rows(items)?, &spaces(indent + 4)),
            _ => {}
        }
    }
    Some(out)
}

fn rows(items: &[Value]) -> Option<Vec<Row>> {
    let cell = |value: &Value| value.as_str().map(str::to_owned);
    match items.first()? {
        Value::Map(_) => Some(records(&items.iter().map(Value::as_map).collect::<Option<Vec<_>>>()?)),
        Value::List(_) => items.iter().map(|row| row.as_list()?.iter().map(cell).collect()).collect(),
        _ => items.iter().map(|item| Some(vec![cell(item)?])).collect(),
    }
}

/// A heading, then a row for each record.
fn records(records: &[&Map]) -> Vec<Row> {
    let fields: Map = records.iter().flat_map(|record| record.keys()).map(|key| (key.clone(), Value::Null)).collect();
    let fields: Vec<&Value> = sorted_entries(&fields, true).into_iter().map(|(key, _)| key).collect();
    let row =
        |record: &&Map| fields.iter().map(|&key| record.get(key).map(Value::to_string).unwrap_or_default()).collect();
    std::iter::once(fields.iter().map(|key| heading(key)).collect()).chain(records.iter().map(row)).collect()
}

fn heading(key: &Value) -> String {
    let mut heading = String::new();
    for character in key.to_string().replace('_', " ").chars() {
        if heading.ends_with(char::is_alphabetic) {
            heading.extend(character.to_lowercase());
        } else {
            heading.extend(character.to_uppercase());
        }
    }
    heading
}

fn grid(pen: Pen, rows: &[Row], margin: &str) -> String {
    let rows: Vec<Vec<Vec<String>>> = rows.iter().map(|row| row.iter().map(|cell| wrap(cell)).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (cell, column) in rows.iter().flat_map(|row| row.iter().zip(0..)) {
        widths[column] = cell.iter().map(|line| width(line)).fold(widths[column], usize::max);
    }
    let length = widths.iter().map(|width| width + 3).sum::<usize>() + 1;
    let rule = format!("{margin}{}\n", pen.write(Colour::Grey, &"-".repeat(length)));
    let mut out = rule.clone();
    for row in &rows {
        for line in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            let text = |column: usize| row.get(column).and_then(|cell| cell.get(line)).map_or("", String::as_str);
            let cells: Vec<_> = widths.iter().enumerate().map(|(column, &room)| centre(text(column), room)).collect();
            out += &format!("{margin}{}\n", pen.write(Colour::BoldWhite, &format!("| {} |", cells.join(" | "))));
        }
        out += &rule;
    }
    out
}

fn wrap(cell: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in printable(cell).split('\n') {
        for (index, word) in paragraph.split(' ').enumerate() {
            match lines.last_mut() {
                Some(line) if index > 0 && width(line) + width(word) < CELL_WIDTH => line.extend([" ", word]),
                _ => lines.push(word.to_owned()),
            }
        }
    }
    lines
}

/// As in Python, an odd blank goes to the left in a column of odd width.
fn centre(text: &str, room: usize) -> String {
    let spare = room.saturating_sub(width(text));
    let left = if room % 2 == 1 { spare.div_ceil(2) } else { spare / 2 };
    format!("{}{text}{}", spaces(left), spaces(spare - left))
}

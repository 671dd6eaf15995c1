//! The default layout: data as an indented outline.

use brine_value::{Map, Value, repr, sorted_entries};

use super::text::{self, Colour, Pen, spaces};

pub(super) fn render(pen: Pen, map: &Map, indent: usize) -> String {
    let mut outline = Outline { pen, lines: Vec::new() };
    outline.map(map, indent);
    outline.lines.join("\n")
}

pub(super) fn render_value(pen: Pen, value: &Value) -> String {
    let mut outline = Outline { pen, lines: Vec::new() };
    outline.value(value, 0, "");
    outline.lines.join("\n")
}

struct Outline {
    pen: Pen,
    lines: Vec<String>,
}

impl Outline {
    fn line(&mut self, indent: usize, colour: Colour, text: &str) {
        self.lines.push(spaces(indent) + &self.pen.write(colour, text));
    }

    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Map(map) => self.map(map, indent),
            Value::List(items) => items.iter().for_each(|item| self.item(item, indent)),
            Value::Str(text) => self.text(text, indent, bullet),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.text(text, indent, bullet),
                Err(_) => self.text(&repr::repr(value), indent, bullet),
            },
            _ => self.line(indent, Colour::BoldYellow, &format!("{bullet}{}", repr::repr(value))),
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        if indent > 0 {
            self.line(indent, Colour::Cyan, "----------");
        }
        for (key, value) in sorted_entries(map, true) {
            self.lines.push(format!("{}{}:", spaces(indent), self.pen.write(Colour::Cyan, &key.to_string())));
            self.value(value, indent + 4, "");
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if matches!(item, Value::Map(_) | Value::List(_)) {
            self.line(indent, Colour::Green, "|_");
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn text(&mut self, text: &str, indent: usize, bullet: &str) {
        let hanging = spaces(bullet.len());
        let is_diff = self.pen.colours_diffs && text.starts_with("--- ") && text.contains("\n@@ ");
        for (index, line) in text::lines(text).enumerate() {
            let colour = if is_diff { diff_colour(index, line) } else { Colour::Green };
            self.line(indent, colour, &format!("{}{line}", if index == 0 { bullet } else { &hanging }));
        }
    }
}

fn diff_colour(index: usize, line: &str) -> Colour {
    match (index, line.chars().next()) {
        (0 | 1, _) | (_, Some('@')) => Colour::Cyan,
        (_, Some('+')) => Colour::Green,
        (_, Some('-')) => Colour::Red,
        _ => Colour::Plain,
    }
}

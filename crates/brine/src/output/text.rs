//! Making a host's words safe for a terminal, and laying them out.

use std::borrow::Cow;

/// `text` without anything that a terminal would obey: each control character becomes `?`.
///
/// Tabs and line feeds stay, and CRLF becomes a line feed.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_control_code) {
        text.replace("\r\n", "\n").replace(is_control_code, "?").into()
    } else {
        text.into()
    }
}

pub(super) fn is_control_code(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
}

#[derive(Clone, Copy)]
pub(crate) enum Colour {
    Plain,
    Red,
    Green,
    Cyan,
    Grey,
    BoldRed,
    BoldYellow,
    BoldGrey,
    BoldWhite,
}

/// The one way by which text gets into a coloured layout, so that the only control codes there are ours.
#[derive(Clone, Copy)]
pub(crate) struct Pen {
    pub coloured: bool,
    pub colours_diffs: bool,
}

impl Pen {
    pub fn new(coloured: bool) -> Self {
        Self { coloured, colours_diffs: false }
    }

    pub fn write(self, colour: Colour, text: &str) -> String {
        self.around(colour, &printable(text))
    }

    /// Colours what a pen has already written.
    pub fn around(self, colour: Colour, written: &str) -> String {
        let code = match colour {
            _ if !self.coloured => return written.to_owned(),
            Colour::Plain => "39",
            Colour::Red => "31",
            Colour::Green => "32",
            Colour::Cyan => "36",
            Colour::Grey => "37",
            Colour::BoldRed => "1;31",
            Colour::BoldYellow => "1;33",
            Colour::BoldGrey => "1;30",
            Colour::BoldWhite => "1;37",
        };
        format!("\x1b[0;{code}m{written}\x1b[0;0m")
    }
}

pub(super) fn spaces(count: usize) -> String {
    " ".repeat(count)
}

pub(super) fn width(text: &str) -> usize {
    text.chars().count()
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// The lines of `text` as Python counts them, each with its ending.
pub(super) fn lines_with_endings(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.split_inclusive(is_line_break).next()?;
        let crlf = first.ends_with('\r') && text[first.len()..].starts_with('\n');
        let line;
        (line, text) = text.split_at(first.len() + usize::from(crlf));
        Some(line)
    })
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_endings(text).map(|line| line.trim_end_matches(is_line_break))
}

/// Reflows `text` into lines of at most `limit` characters, breaking at blanks and after hyphens within words.
pub(super) fn reflow(text: &str, limit: usize) -> Vec<String> {
    let characters: Vec<char> = text.chars().map(|it| if it.is_ascii_whitespace() { ' ' } else { it }).collect();
    let mut rest = trim(&characters);
    let mut lines = Vec::new();
    while rest.len() > limit {
        let last_break = (1..=limit).rev().find(|&at| can_break(rest, at));
        // A word that no line could hold is cut wherever this line ends.
        let fits_alone = |start: &usize| (start + 1..=start + limit).any(|at| at >= rest.len() || can_break(rest, at));
        let (line, tail) = rest.split_at(last_break.filter(fits_alone).unwrap_or(limit));
        lines.push(trim(line).iter().collect());
        rest = trim(tail);
    }
    lines.push(rest.iter().collect());
    lines
}

fn trim(mut text: &[char]) -> &[char] {
    while let [' ', rest @ ..] | [rest @ .., ' '] = text {
        text = rest;
    }
    text
}

fn can_break(text: &[char], at: usize) -> bool {
    match text.split_at(at) {
        ([.., ' '], _) | (_, [' ', ..]) => true,
        ([.., a, b, '-'], [c, d, ..]) => [a, b, c, d].iter().all(|it| it.is_alphabetic() || **it == '_'),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn control_codes_are_replaced_and_layout_is_kept() {
        assert_eq!(printable("a\x1b[2J\u{9b}\x07\x08\x7f\rb"), "a?[2J?????b");
        assert_eq!(printable("é\tb\r\nc\n"), "é\tb\nc\n");
    }
}

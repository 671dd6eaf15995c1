use super::{Match, Numbered, Regex, control_character, group_number, numbered};
use crate::{Error, Result};

/// What takes the place of a match.
#[derive(Clone, Debug)]
pub struct Replacement(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Group(usize),
}

impl Replacement {
    /// Reads `\1`, `\g<name>`, `\n` and the other escapes of `re.sub`, and checks that `regex` has those groups.
    pub fn parse(template: &str, regex: &Regex) -> Result<Self> {
        let refuse =
            |problem| Error::new(format_args!("bad replacement {}: {problem}", brine_value::repr::string(template)));
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some((text, escaped)) = rest.split_once('\\') {
            let (piece, after) = escape(escaped, regex).map_err(refuse)?;
            pieces.extend([Piece::Text(text.into()), piece]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    /// Text in which a backslash means nothing special.
    pub fn literal(text: &str) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    /// The pieces of the text that replaces `found`.
    pub fn expand<'a>(&'a self, found: &'a Match<'a>) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Group(number) => found.group(*number).unwrap_or_default(),
        })
    }
}

/// Reads what follows a backslash.
fn escape<'a>(text: &'a str, regex: &Regex) -> Result<(Piece, &'a str), String> {
    let group = |name| group_number(&regex.names, name).map(Piece::Group);
    let letter = text.chars().next().ok_or("it ends in a backslash")?;
    let rest = &text[letter.len_utf8()..];
    Ok(match letter {
        'g' => {
            let (name, rest) =
                rest.strip_prefix('<').and_then(|rest| rest.split_once('>')).ok_or(r"\g needs <name>")?;
            (group(name)?, rest)
        }
        '0'..='9' => match numbered(text) {
            (Numbered::Character(c), rest) => (Piece::Text(c.into()), rest),
            (Numbered::Group(digits), rest) => (group(digits)?, rest),
        },
        '\\' => (Piece::Text('\\'.into()), rest),
        'b' => (Piece::Text('\x08'.into()), rest),
        _ if let Some(control) = control_character(letter) => (Piece::Text(control.into()), rest),
        _ if letter.is_ascii_alphabetic() => return Err(format!("unknown escape \\{letter}")),
        _ => (Piece::Text(format!("\\{letter}")), rest),
    })
}

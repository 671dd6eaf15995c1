//! Strings and numbers as they are written in a tag. Each reader gives a token and its length in bytes.

use super::token::Token;
use crate::object::{parse_float, parse_int};

type Read = Result<(Token<'static>, usize), String>;

/// The string that `source` starts with, opened by `quote`.
pub(super) fn string(source: &str, quote: char, newline: &str) -> Read {
    let mut value = String::new();
    let mut chars = source[1..].chars();
    loop {
        match chars.next().ok_or("this string is never closed")? {
            c if c == quote => return Ok((Token::Str(value), source.len() - chars.as_str().len())),
            '\\' => escape(&mut chars, &mut value)?,
            '\n' => value.push_str(newline),
            c => value.push(c),
        }
    }
}

fn escape(chars: &mut std::str::Chars<'_>, value: &mut String) -> Result<(), String> {
    let rest = chars.as_str();
    let Some(letter) = chars.next() else { return Ok(()) };
    if let Some(control) = crate::regex::control_character(letter) {
        value.push(control);
        return Ok(());
    }
    let (start, end, radix) = match letter {
        'x' => (1, 3, 16),
        'u' => (1, 5, 16),
        'U' => (1, 9, 16),
        '0'..='7' => (0, rest.chars().take(3).take_while(|c| c.is_digit(8)).count(), 8),
        'N' => return Err(r"characters by name (\N{...}) are not supported; use \u and the code".into()),
        _ => {
            match letter {
                '\n' => {}
                'b' => value.push('\x08'),
                '\\' | '\'' | '"' => value.push(letter),
                _ => value.extend(['\\', letter]),
            }
            return Ok(());
        }
    };
    let digits = rest.get(start..end).filter(|digits| digits.chars().all(|c| c.is_digit(radix)));
    let decoded = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?));
    value.push(
        decoded.ok_or_else(|| format!(r"'\{letter}' is not followed by a character's code; a backslash is '\\'"))?,
    );
    *chars = rest[end..].chars();
    Ok(())
}

/// The number that `source` starts with. After a dot it is an index, as in `pairs.0.1`, and never a float.
pub(super) fn number(source: &str, after_dot: bool) -> Read {
    let radix = match source.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => 10,
    };
    let digits_from = |start: usize| {
        let run = source[start..].split(|c: char| !c.is_digit(radix) && c != '_').next().unwrap_or_default();
        start + run.trim_end_matches('_').len()
    };
    let whole = digits_from(if radix == 10 { 0 } else { 2 });
    let mut end = whole;
    if radix == 10 && !after_dot {
        for markers in [&["."][..], &["e", "E", "e+", "E+", "e-", "E-"]] {
            let leads_digits = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
            if let Some(marker) = markers.iter().find(|m| source[end..].strip_prefix(**m).is_some_and(leads_digits)) {
                end = digits_from(end + marker.len());
            }
        }
    }
    let text = &source[..end];
    if end == whole && radix == 10 && text.starts_with('0') && text.contains(|c| c != '0' && c != '_') {
        return Err(format!("a number cannot start with 0; write '{text}' in quotes"));
    }
    let token = if end == whole { parse_int(text, 0).map(Token::Int) } else { parse_float(text).map(Token::Float) };
    token.map(|token| (token, end)).ok_or_else(|| format!("'{text}' is not a number that fits in 128 bits"))
}

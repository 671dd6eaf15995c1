//! Python's two ways to format a string.

mod braces;
mod percent;
mod spec;

pub use braces::braces;
pub use percent::percent;

use crate::limits::check_text;
use crate::{Object, Result};

/// Applies the conversion `s`, `r` or `a`.
fn convert(value: &Object, conversion: char) -> Result<Object> {
    let ascii = |c: char| match u32::from(c) {
        0..0x80 => c.to_string(),
        code @ 0x80..0x100 => format!("\\x{code:02x}"),
        code @ 0x100..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    Ok(match conversion {
        's' => value.to_text()?.into(),
        'r' => value.repr()?.into(),
        'a' => value.repr()?.chars().map(ascii).collect::<String>().into(),
        _ => crate::error::bail!("unknown conversion '!{conversion}'"),
    })
}

/// The part of a format string that is still to be read.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn next_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let c = self.0.chars().next().filter(|c| wanted(*c))?;
        self.0 = &self.0[c.len_utf8()..];
        Some(c)
    }

    fn next_of(&mut self, choices: &str) -> Option<char> {
        self.next_if(|c| choices.contains(c))
    }

    /// A width or a precision.
    fn size(&mut self) -> Result<Option<usize>> {
        let rest = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.0[..self.0.len() - rest.len()];
        self.0 = rest;
        let size = (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
        check_text(size.unwrap_or(0)).map(|()| size)
    }
}

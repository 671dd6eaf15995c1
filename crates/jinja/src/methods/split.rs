//! The methods that take a string apart.

use crate::error::bail;
use crate::limits::collect;
use crate::object::Optional;
use crate::{Args, Object, Result};

/// Python's `str.isspace` for one character.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// Python's `str.splitlines`: each line, and the break that ends it.
pub(crate) fn lines(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (line, rest) = text.split_at(text.find(is_break).unwrap_or(text.len()));
        let break_length = if rest.starts_with("\r\n") { 2 } else { rest.chars().next().map_or(0, char::len_utf8) };
        let (ending, rest) = rest.split_at(break_length);
        (!std::mem::replace(&mut text, rest).is_empty()).then_some((line, ending))
    })
}

pub(super) fn splitlines(text: &str, args: Args) -> Result<Object> {
    let keep_ends = args.optional("keepends")?.flag_or(false)?;
    collect(lines(text).map(|(line, ending)| [line, if keep_ends { ending } else { "" }].concat())).map(Object::from)
}

fn separator(argument: &Object) -> Result<&str> {
    match argument.need_str()? {
        "" => bail!("the separator is empty"),
        separator => Ok(separator),
    }
}

pub(super) fn split(text: &str, args: Args) -> Result<Object> {
    let ([], [sep, maxsplit]) = args.bind([], ["sep", "maxsplit"])?;
    let most = maxsplit.maximum()?;
    let parts = match sep.given() {
        Some(sep) => collect(text.splitn(most.saturating_add(1), separator(sep)?)),
        None => collect(words(text, most, |text| text.trim_start_matches(is_space), |text| text.split_once(is_space))),
    };
    parts.map(Object::from)
}

pub(super) fn rsplit(text: &str, args: Args) -> Result<Object> {
    let ([], [sep, maxsplit]) = args.bind([], ["sep", "maxsplit"])?;
    let most = maxsplit.maximum()?;
    let parts = match sep.given() {
        Some(sep) => collect(text.rsplitn(most.saturating_add(1), separator(sep)?)),
        None => collect(words(
            text,
            most,
            |text| text.trim_end_matches(is_space),
            |text| text.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
        )),
    };
    Ok(parts?.into_iter().rev().collect())
}

/// Takes words off one end of `text`; after `most` of them, the rest is the last.
fn words(
    mut text: &str,
    mut most: usize,
    trim: fn(&str) -> &str,
    take: fn(&str) -> Option<(&str, &str)>,
) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let trimmed = trim(text);
        let (word, rest) = take(trimmed).filter(|_| most > 0).unwrap_or((trimmed, ""));
        (text, most) = (rest, most.saturating_sub(1));
        (!word.is_empty()).then_some(word)
    })
}

pub(super) fn partition(text: &str, args: Args) -> Result<Object> {
    let sep = args.one("sep")?;
    let sep = separator(&sep)?;
    Ok(Object::tuple(text.split_once(sep).map_or([text, "", ""], |(head, tail)| [head, sep, tail]).map(Object::from)))
}

pub(super) fn rpartition(text: &str, args: Args) -> Result<Object> {
    let sep = args.one("sep")?;
    let sep = separator(&sep)?;
    Ok(Object::tuple(text.rsplit_once(sep).map_or(["", "", text], |(head, tail)| [head, sep, tail]).map(Object::from)))
}

use super::list::clamp;
use super::split::{self, is_space};
use super::{Table, bytes};
use crate::error::bail;
use crate::limits::check_text;
use crate::object::Optional;
use crate::{Args, Object, Result, Text, format};

pub(super) const METHODS: &Table<Text> = &[
    ("split", |text, args| split::split(text, args)),
    ("rsplit", |text, args| split::rsplit(text, args)),
    ("splitlines", |text, args| split::splitlines(text, args)),
    ("partition", |text, args| split::partition(text, args)),
    ("rpartition", |text, args| split::rpartition(text, args)),
    ("format", |text, args| format::braces(text, &args).map(Object::from)),
    ("format_map", format_map),
    ("join", |text, args| join(&args.one("iterable")?.items()?, text).map(Object::from)),
    ("replace", |text, args| replace(text, args)),
    ("strip", |text, args| strip(text, args)),
    ("lstrip", |text, args| stripped(args).map(|unwanted| text.trim_start_matches(unwanted).into())),
    ("rstrip", |text, args| stripped(args).map(|unwanted| text.trim_end_matches(unwanted).into())),
    ("removeprefix", |text, args| Ok(text.strip_prefix(args.one("prefix")?.need_str()?).unwrap_or(text).into())),
    ("removesuffix", |text, args| Ok(text.strip_suffix(args.one("suffix")?.need_str()?).unwrap_or(text).into())),
    ("startswith", |text, args| has_affix(text, args, |text, prefix| text.starts_with(prefix))),
    ("endswith", |text, args| has_affix(text, args, |text, suffix| text.ends_with(suffix))),
    ("find", |text, args| Ok(find(text, args, |text, part| text.find(part))?.map_or(Object::Int(-1), Object::from))),
    ("rfind", |text, args| Ok(find(text, args, |text, part| text.rfind(part))?.map_or(Object::Int(-1), Object::from))),
    ("index", |text, args| required(find(text, args, |text, part| text.find(part))?)),
    ("rindex", |text, args| required(find(text, args, |text, part| text.rfind(part))?)),
    ("count", count),
    ("lower", |text, args| plain(args, text.to_lowercase())),
    ("upper", |text, args| plain(args, text.to_uppercase())),
    ("casefold", |text, args| {
        plain(args, text.to_uppercase().chars().flat_map(char::to_lowercase).collect::<String>())
    }),
    ("capitalize", |text, args| plain(args, capitalize(text))),
    ("title", |text, args| plain(args, title(text))),
    ("swapcase", |text, args| plain(args, recase(text, |_, c| c.is_lowercase()))),
    ("center", |text, args| justify(text, args, left_of_centered)),
    ("ljust", |text, args| justify(text, args, |_, _| 0)),
    ("rjust", |text, args| justify(text, args, |room, _| room)),
    ("zfill", zfill),
    ("expandtabs", expandtabs),
    ("encode", |text, args| bytes::encode(text, args)),
    ("isdigit", |text, args| is_all(text, args, |c| c.is_ascii_digit())),
    ("isdecimal", |text, args| is_all(text, args, |c| c.is_ascii_digit())),
    ("isnumeric", |text, args| is_all(text, args, char::is_numeric)),
    ("isalpha", |text, args| is_all(text, args, char::is_alphabetic)),
    ("isalnum", |text, args| is_all(text, args, char::is_alphanumeric)),
    ("isspace", |text, args| is_all(text, args, is_space)),
    ("islower", |text, args| plain(args, is_lower(text))),
    ("isupper", |text, args| plain(args, is_upper(text))),
    ("istitle", |text, args| plain(args, text.contains(is_cased) && title(text) == **text)),
    ("isascii", |text, args| plain(args, text.is_ascii())),
    ("isprintable", |text, args| plain(args, text.chars().all(brine_value::repr::is_printable))),
    ("isidentifier", |text, args| {
        is_all(text, args, |c| (c == '_' || c.is_alphanumeric()) && !text.starts_with(char::is_numeric))
    }),
    ("maketrans", maketrans),
    ("translate", translate),
];

fn plain(args: Args, result: impl Into<Object>) -> Result<Object> {
    args.none().map(|()| result.into())
}

fn is_all(text: &str, args: Args, holds: impl Fn(char) -> bool) -> Result<Object> {
    plain(args, !text.is_empty() && text.chars().all(holds))
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

pub(crate) fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub(crate) fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

/// Writes each character in upper or lower case, as `is_upper` decides from the one before it and itself.
pub(crate) fn recase(text: &str, is_upper: impl Fn(Option<char>, char) -> bool) -> String {
    let (mut out, mut previous) = (String::with_capacity(text.len()), None);
    for c in text.chars() {
        if is_upper(previous.replace(c), c) { out.extend(c.to_uppercase()) } else { out.extend(c.to_lowercase()) }
    }
    out
}

pub(crate) fn capitalize(text: &str) -> String {
    recase(text, |previous, _| previous.is_none())
}

fn title(text: &str) -> String {
    recase(text, |previous, _| !previous.is_some_and(is_cased))
}

fn format_map(text: &Text, args: Args) -> Result<Object> {
    let entries = args.one("mapping")?.need_dict()?.entries();
    let keywords = entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value))).collect();
    format::braces(text, &Args { positional: Vec::new(), keywords }).map(Object::from)
}

pub(crate) fn join(parts: &[Object], separator: &str) -> Result<String> {
    let parts = parts.iter().map(Object::need_str).collect::<Result<Vec<_>>>()?;
    check_text(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator))
}

pub(crate) fn replace(text: &str, args: Args) -> Result<Object> {
    let ([old, new], [count]) = args.bind(["old", "new"], ["count"])?;
    let (old, new, most) = (old.need_str()?, new.need_str()?, count.maximum()?);
    let growth = text.matches(old).take(most).count().saturating_mul(new.len().saturating_sub(old.len()));
    check_text(growth.saturating_add(text.len()))?;
    Ok(text.replacen(old, new, most).into())
}

/// Which characters the `strip` family takes off.
fn stripped(args: Args) -> Result<impl Fn(char) -> bool> {
    let chars = args.optional("chars")?.given().map(|chars| chars.need_str().map(str::to_owned)).transpose()?;
    Ok(move |c| chars.as_ref().map_or(is_space(c), |chars| chars.contains(c)))
}

pub(crate) fn strip(text: &str, args: Args) -> Result<Object> {
    stripped(args).map(|unwanted| text.trim_matches(unwanted).into())
}

/// Binds `(sub, start, end)`: what is looked for, and the part of `text` to look in with its position.
fn window(text: &str, args: Args) -> Result<(Object, Option<(usize, &str)>)> {
    let ([wanted], [start, end]) = args.bind(["sub"], ["start", "end"])?;
    if start.is_none() && end.is_none() {
        return Ok((wanted, Some((0, text))));
    }
    let (length, start) = (text.chars().count(), start.int_or(0)?);
    let [first, last] = [start, end.int_or(i128::MAX)?].map(|bound| clamp(bound, length));
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset);
    let part = text.get(offset(first)..offset(last)).filter(|_| start <= length as i128);
    Ok((wanted, part.map(|part| (first, part))))
}

fn has_affix(text: &str, args: Args, has: fn(&str, &str) -> bool) -> Result<Object> {
    let (wanted, window) = window(text, args)?;
    for affix in if let Object::Tuple(choices) = &wanted { choices.to_vec() } else { vec![wanted] } {
        let affix = affix.as_str().ok_or_else(|| affix.expected("a string or a tuple of strings"))?;
        if window.is_some_and(|(_, part)| has(part, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn find(text: &str, args: Args, search: fn(&str, &str) -> Option<usize>) -> Result<Option<usize>> {
    let (wanted, window) = window(text, args)?;
    let wanted = wanted.need_str()?;
    Ok(window.and_then(|(first, part)| Some(first + part[..search(part, wanted)?].chars().count())))
}

fn required(position: Option<usize>) -> Result<Object> {
    let Some(position) = position else { bail!("the substring was not found") };
    Ok(position.into())
}

fn count(text: &Text, args: Args) -> Result<Object> {
    let (wanted, window) = window(text, args)?;
    let wanted = wanted.need_str()?;
    Ok(window.map_or(0, |(_, part)| part.matches(wanted).count()).into())
}

/// An odd space goes to the left only in an odd width.
pub(crate) fn left_of_centered(room: usize, width: usize) -> usize {
    room / 2 + (room & width & 1)
}

fn justify(text: &str, args: Args, left: fn(usize, usize) -> usize) -> Result<Object> {
    let ([width], [fill]) = args.bind(["width"], ["fillchar"])?;
    let fill = fill.str_or(" ")?;
    if fill.chars().count() != 1 {
        bail!("the fill must be one character");
    }
    pad(text, width.need_count()?, fill, left).map(Object::from)
}

/// Fills `text` up to `width`; `left` says, from the room and the width, how much goes before it.
pub(crate) fn pad(text: &str, width: usize, fill: &str, left: fn(usize, usize) -> usize) -> Result<String> {
    check_text(width.saturating_mul(fill.len()))?;
    let room = width.saturating_sub(text.chars().count());
    let left = left(room, width);
    Ok([&fill.repeat(left), text, &fill.repeat(room - left)].concat())
}

fn zfill(text: &Text, args: Args) -> Result<Object> {
    let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
    let width = args.one("width")?.need_count()?.saturating_sub(sign.len());
    Ok([sign, &pad(digits, width, "0", |room, _| room)?].concat().into())
}

fn expandtabs(text: &Text, args: Args) -> Result<Object> {
    let size = args.optional("tabsize")?.count_or(8)?;
    check_text(text.matches('\t').count().saturating_mul(size))?;
    let (mut out, mut column) = (String::new(), 0_usize);
    for c in text.chars() {
        let (shown, count) =
            if c == '\t' { (' ', column.checked_rem(size).map_or(0, |used| size - used)) } else { (c, 1) };
        out.extend(std::iter::repeat_n(shown, count));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + count };
    }
    Ok(out.into())
}

fn maketrans(_: &Text, args: Args) -> Result<Object> {
    let ([from], [to, dropped]) = args.bind(["x"], ["y", "z"])?;
    let (table, code) = (crate::Dict::default(), |c: char| Object::from(c as usize));
    if let (Some(given), None) = (from.as_dict(), &to) {
        for (key, value) in given.entries() {
            table.insert(key.as_str().and_then(|key| key.parse().ok()).map_or(key, code), value)?;
        }
        return Ok(table.into());
    }
    let (from, to) = (from.need_str()?, to.str_or("")?);
    if from.chars().count() != to.chars().count() {
        bail!("the first two arguments must be equally long");
    }
    let replaced = from.chars().zip(to.chars().map(code));
    let dropped = dropped.str_or("")?.chars().map(|c| (c, Object::None));
    replaced.chain(dropped).try_for_each(|(c, value)| table.insert(code(c), value))?;
    Ok(table.into())
}

fn translate(text: &Text, args: Args) -> Result<Object> {
    let (table, mut out) = (args.one("table")?, String::new());
    for c in text.chars() {
        match table.need_dict()?.get(&Object::from(c as usize)) {
            None => out.push(c),
            Some(Object::None) => {}
            Some(Object::Int(code)) if let Some(c) = u32::try_from(code).ok().and_then(char::from_u32) => out.push(c),
            Some(other) => out.push_str(other.need_str()?),
        }
        check_text(out.len())?;
    }
    Ok(out.into())
}

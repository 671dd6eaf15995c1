use super::spec::Spec;
use super::{Cursor, convert};
use crate::error::bail;
use crate::limits::check_text;
use crate::object::truncate;
use crate::{Error, Object, Result, View};

/// Python's `template % values`.
pub fn percent(template: &str, values: &Object) -> Result<String> {
    let mut unused = match values {
        Object::Tuple(items) | Object::View(View::Group, items) => items.to_vec().into_iter(),
        single => vec![single.clone()].into_iter(),
    };
    let mut next = || unused.next().ok_or_else(|| Error::new("not enough values for the format string"));
    let (mut out, mut rest) = (String::new(), template);
    while let Some((text, field)) = rest.split_once('%') {
        out.push_str(text);
        let mut cursor = Cursor(field);
        if cursor.next_of("%").is_some() {
            out.push('%');
        } else {
            let keyed = keyed_value(&mut cursor, values)?;
            let spec = read_spec(&mut cursor, &mut next)?;
            out.push_str(&format(spec, &keyed.map_or_else(&mut next, Ok)?)?);
            check_text(out.len())?;
        }
        rest = cursor.0;
    }
    if unused.len() > 0 && !matches!(values, Object::Dict(_) | Object::List(_)) {
        bail!("too many values for the format string");
    }
    Ok(out + rest)
}

/// Reads `(key)`.
fn keyed_value(cursor: &mut Cursor<'_>, values: &Object) -> Result<Option<Object>> {
    let Some((key, rest)) = cursor.0.strip_prefix('(').and_then(|field| field.split_once(')')) else { return Ok(None) };
    cursor.0 = rest;
    Ok(Some(values.need_dict()?.get_str(key).unwrap_or_else(|| values.missing(key.into())).defined()?.clone()))
}

fn read_spec(cursor: &mut Cursor<'_>, next: &mut impl FnMut() -> Result<Object>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| cursor.next_of("-+ #0")).collect();
    let mut size = |cursor: &mut Cursor<'_>| match cursor.next_of("*") {
        Some(_) => next()?.need_int(),
        None => Ok(cursor.size()?.unwrap_or(0) as i128),
    };
    let width = size(cursor)?;
    let precision = cursor.next_of(".").map(|_| size(cursor)).transpose()?;
    let checked = |size: u128| {
        Ok::<_, Error>(usize::try_from(size).unwrap_or(usize::MAX)).and_then(|size| check_text(size).map(|()| size))
    };
    let is_left = flags.contains('-') || width < 0;
    cursor.next_of("hlL");
    Ok(Spec {
        align: is_left.then_some('<'),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        zero_padded: flags.contains('0') && !is_left,
        width: checked(width.unsigned_abs())?,
        precision: precision.map(|precision| checked(precision.max(0).unsigned_abs())).transpose()?,
        kind: cursor.next_if(|_| true),
        ..Spec::default()
    })
}

fn format(spec: Spec, value: &Object) -> Result<String> {
    let as_text =
        |spec: Spec, text: &str| Spec { align: spec.align.or(Some('>')), zero_padded: false, ..spec }.text(text);
    match (spec.kind, value) {
        (Some(conversion @ ('s' | 'r' | 'a')), _) => Ok(as_text(spec, convert(value, conversion)?.need_str()?)),
        (Some('c'), Object::Str(text)) if text.chars().count() == 1 => Ok(as_text(spec, text)),
        (Some('d' | 'i' | 'u'), Object::Float(number)) => spec.integer(truncate(*number)?),
        (Some('d' | 'i' | 'u' | 'o' | 'x' | 'X' | 'c'), _) => spec.integer(value.need_int()?),
        (Some('e' | 'E' | 'f' | 'F' | 'g' | 'G'), _) => spec.float(value.need_number()?),
        (Some(other), _) => bail!("unknown format character {other:?}; a percent sign is written '%%'"),
        (None, _) => bail!("the format string ends in the middle of a '%' field"),
    }
}

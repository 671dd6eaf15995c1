//! Data laid out for people: Python's `pprint`, and Salt's XML.

use brine_value::{Value, repr};

use super::Table;
use super::serialize::layout_size;
use crate::limits::{Walk, check_text};
use crate::methods::split::lines;
use crate::object::sort_by_key;
use crate::{Args, Dict, Object, Result};

pub(super) const FILTERS: &Table = &[("pprint", pretty_print), ("python", pretty_print), ("xml", to_xml)];

const WIDTH: usize = 80;

fn pretty_print(value: &Object, args: Args) -> Result<Object> {
    let mut out = args.none().map(|()| String::new())?;
    lay_out(&with_sorted_keys(value, &mut Walk::default())?, 0, 0, &mut out)?;
    Ok(out.into())
}

fn with_sorted_keys(value: &Object, walk: &mut Walk) -> Result<Object> {
    let mut items = |list: &crate::List| {
        walk.descend(list.len(), |walk| list.borrow().iter().map(|item| with_sorted_keys(item, walk)).collect())
    };
    match value {
        Object::List(list) => items(list).map(Object::List),
        Object::Tuple(list) => items(list).map(Object::Tuple),
        Object::Dict(dict) => walk.descend(dict.len(), |walk| {
            // Keys that have no order between them go by their kind.
            let rank = |key: &Object| {
                Ok(Object::tuple([key.as_number().map_or(key.kind(), |_| "Number").into(), key.clone()]))
            };
            let sorted = Dict::default();
            for key in sort_by_key(dict.keys(), false, rank)? {
                sorted.insert(key.clone(), with_sorted_keys(&dict.get(&key).into(), walk)?)?;
            }
            Ok(sorted.into())
        }),
        other => Ok(other.clone()),
    }
}

/// Writes `value` from column `margin`, on one line if it fits with the `trailing` brackets and commas.
fn lay_out(value: &Object, margin: usize, trailing: usize, out: &mut String) -> Result<()> {
    check_text(out.len())?;
    let flat = value.repr()?;
    let unlabelled = |list: &crate::List| list.to_vec().into_iter().map(|item| (None, item)).collect::<Vec<_>>();
    let (open, close, parts) = match value {
        _ if margin + flat.chars().count() + trailing <= WIDTH => ("", flat.as_str(), Vec::new()),
        Object::Dict(dict) => ("{", "}", dict.entries().into_iter().map(|(key, value)| (Some(key), value)).collect()),
        Object::List(list) => ("[", "]", unlabelled(list)),
        Object::Tuple(list) => ("(", if list.len() == 1 { ",)" } else { ")" }, unlabelled(list)),
        Object::Str(text) if !text.is_empty() => return lay_out_text(text, margin, trailing, out),
        _ => ("", flat.as_str(), Vec::new()),
    };
    out.push_str(open);
    for (index, (key, part)) in parts.iter().enumerate() {
        if index > 0 {
            out.extend([",\n", &" ".repeat(margin + 1)]);
        }
        let label = key.as_ref().map_or(Ok(String::new()), |key| key.repr().map(|key| key + ": "))?;
        out.push_str(&label);
        let trailing = if index + 1 == parts.len() { trailing + close.len() } else { 1 };
        lay_out(part, margin + 1 + label.chars().count(), trailing, out)?;
    }
    out.push_str(close);
    Ok(())
}

/// A long string becomes several, parted after line breaks and blanks; in brackets if it stands alone.
fn lay_out_text(text: &str, margin: usize, trailing: usize, out: &mut String) -> Result<()> {
    let is_alone = margin == 0;
    let (margin, trailing) = (margin + usize::from(is_alone), trailing + usize::from(is_alone));
    let (mut pieces, mut left) = (Vec::new(), text.len());
    for (line, ending) in lines(text) {
        let (line, mut piece) = ([line, ending].concat(), String::new());
        for word in words_with_blanks(&line) {
            left -= word.len();
            let room = WIDTH.saturating_sub(margin + if left == 0 { trailing } else { 0 });
            if !piece.is_empty() && repr::string(&[&piece, word].concat()).chars().count() > room {
                pieces.push(repr::string(&std::mem::take(&mut piece)));
            }
            piece.push_str(word);
        }
        pieces.push(repr::string(&piece));
        check_text(pieces.len() * (margin + size_of::<String>()))?;
    }
    let [open, close] = if is_alone && pieces.len() > 1 { ["(", ")"] } else { ["", ""] };
    out.extend([open, &pieces.join(&format!("\n{}", " ".repeat(margin))), close]);
    Ok(())
}

fn words_with_blanks(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = line.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
        let word = std::mem::replace(&mut line, rest).strip_suffix(rest)?;
        (!word.is_empty()).then_some(word)
    })
}

fn to_xml(value: &Object, args: Args) -> Result<Object> {
    let data = args.none().and(value.to_value())?;
    let root = data.as_map().filter(|map| map.len() == 1).and_then(|map| map.first());
    let Some((tag, content)) = root else { return Err(value.expected("a dict with one key, for the root element")) };
    check_text(layout_size(content, 0, 1, 0))?;
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    write_element(&tag.to_string(), content, 0, &mut out)?;
    Ok(out.into())
}

/// A list repeats the element. In a dict, scalars become attributes and the rest children.
fn write_element(tag: &str, content: &Value, depth: usize, out: &mut String) -> Result<()> {
    check_text(out.len())?;
    let escaped = |value: &Value| {
        value.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let margin = " ".repeat(depth);
    match content {
        Value::List(items) => items.iter().try_for_each(|item| write_element(tag, item, depth, out))?,
        Value::Map(map) => {
            let (children, attributes): (Vec<_>, Vec<_>) =
                map.iter().partition(|(_, value)| matches!(value, Value::Map(_) | Value::List(_)));
            out.push_str(&format!("{margin}<{tag}"));
            out.extend(attributes.into_iter().map(|(name, value)| format!(" {name}=\"{}\"", escaped(value))));
            if children.is_empty() {
                out.push_str("/>\n");
            } else {
                out.push_str(">\n");
                children
                    .into_iter()
                    .try_for_each(|(name, child)| write_element(&name.to_string(), child, depth + 1, out))?;
                out.push_str(&format!("{margin}</{tag}>\n"));
            }
        }
        scalar => out.push_str(&format!("{margin}<{tag}>{}</{tag}>\n", escaped(scalar))),
    }
    Ok(())
}

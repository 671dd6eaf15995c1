//! To and from JSON and YAML.

use brine_value::yaml::Flow;
use brine_value::{Value, json, repr, yaml};

use super::{Table, of_text};
use crate::error::{bail, excerpt};
use crate::limits::check_text;
use crate::object::{Optional, yaml_double_quoted};
use crate::{Args, Aspect, Dict, Error, Object, Result, Text};

pub(super) const FILTERS: &Table = &[
    ("json", to_json),
    ("tojson", to_html_safe_json),
    ("yaml", |value, args| to_yaml(&value.to_sorted_value()?, args, Flow::Always)),
    ("dict_to_sls_yaml_params", to_sls_params),
    ("yaml_encode", yaml_encode),
    ("yaml_dquote", |value, args| of_text(value, args, |text| yaml_double_quoted(text, false))),
    ("yaml_squote", |value, args| of_text(value, args, yaml_single_quoted)),
    ("load_yaml", load_yaml),
    ("load_json", load_json),
    ("load_text", |value, args| args.none().and(loadable(value))),
];

/// Salt marks what it serializes as safe for HTML, which shows when the text is added to with `+`.
fn markup(text: &str) -> Result<Object> {
    check_text(text.len()).map(|()| Text::from(text).with_markup(true).into())
}

/// One level of JSON's indentation, which is given as a width or as the text itself.
fn indentation(indent: &Option<Object>) -> Result<Option<String>> {
    const MAX_INDENT: usize = 100;
    let text = match indent.given() {
        None => return Ok(None),
        Some(Object::Str(text)) => text.to_string(),
        Some(width) => " ".repeat(width.need_count()?.min(MAX_INDENT + 1)),
    };
    if text.len() > MAX_INDENT {
        bail!("the indent is wider than the limit of {MAX_INDENT}");
    }
    Ok(Some(text))
}

fn dump_json(value: &Object, style: &json::Style) -> Result<String> {
    let value = value.to_value()?;
    let separators = style.separators.as_ref().map_or(0, |(item, key)| item.len() + key.len());
    check_text(layout_size(&value, 0, style.indent.as_ref().map_or(0, String::len), separators))?;
    Ok(json::dump(&value, style))
}

/// About how many bytes of indentation and separators a dump of `value` holds.
pub(super) fn layout_size(value: &Value, margin: usize, indent: usize, separators: usize) -> usize {
    let of = |child| layout_size(child, margin + indent, indent, separators);
    let children = match value {
        Value::List(items) => items.iter().map(of).sum(),
        Value::Map(map) => map.values().map(of).sum(),
        _ => 0,
    };
    margin + separators + children
}

fn to_json(value: &Object, args: Args) -> Result<Object> {
    let ([], [sort_keys, indent]) = args.bind([], ["sort_keys", "indent"])?;
    let (indent, sort_keys) = (indentation(&indent)?, sort_keys.flag_or(true)?);
    markup(&dump_json(value, &json::Style { indent, sort_keys, ensure_ascii: false, separators: None })?)
}

fn to_html_safe_json(value: &Object, args: Args) -> Result<Object> {
    let ([], [indent, sort_keys, ensure_ascii, separators]) =
        args.bind([], ["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let pair = |separators: &Object| match &separators.items()?[..] {
        [item, key] => Ok((item.need_str()?.to_owned(), key.need_str()?.to_owned())),
        _ => Err(separators.expected("two separators")),
    };
    let style = json::Style {
        indent: indentation(&indent)?,
        sort_keys: sort_keys.flag_or(false)?,
        ensure_ascii: ensure_ascii.flag_or(true)?,
        separators: separators.given().map(pair).transpose()?,
    };
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    Ok(['<', '>', '&', '\''].into_iter().fold(dump_json(value, &style)?, escape).into())
}

fn to_yaml(value: &Value, args: Args, default: Flow) -> Result<Object> {
    let flow = match args.optional("flow_style")? {
        None => default,
        Some(Object::None) => Flow::Innermost,
        Some(flow) if flow.is_truthy()? => Flow::Always,
        Some(_) => Flow::Never,
    };
    check_text(layout_size(value, 0, 2, 0))?;
    let text = yaml::dump(value, &yaml::Style { flow, sort_keys: false, ..yaml::Style::default() });
    markup(text.trim().strip_suffix("\n...").unwrap_or(text.trim()))
}

fn to_sls_params(value: &Object, args: Args) -> Result<Object> {
    let single = |entry| {
        let dict = Dict::default();
        dict.update(&Object::tuple([entry])).map(|()| dict)
    };
    let params: Object = value.need_dict()?.view(Aspect::Items).into_iter().map(single).collect::<Result<_>>()?;
    to_yaml(&params.to_sorted_value()?, args, Flow::Never)
}

fn yaml_encode(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    match value {
        Object::Str(text) => Ok(yaml_double_quoted(text, false).into()),
        Object::None | Object::Bool(_) | Object::Int(_) | Object::Float(_) => {
            let document = yaml::dump(&value.to_value()?, &yaml::Style::default());
            Ok(document.lines().next().into())
        }
        _ => Err(value.expected("a string, a number, a boolean or None")),
    }
}

/// YAML folds a lone line break in quotes into a space, so each run of breaks gains one.
fn yaml_single_quoted(text: &str) -> String {
    let mut out = String::from('\'');
    for c in text.chars() {
        if c == '\'' || (c == '\n' && !out.ends_with('\n')) {
            out.push(c);
        }
        out.push(c);
    }
    out + "'"
}

/// An imported template stands for the text that it printed.
fn loadable(value: &Object) -> Result<Object> {
    match value.defined()? {
        Object::Runtime(runtime) if let Some(text) = runtime.module_text() => Ok(text.clone().into()),
        other => Ok(other.clone()),
    }
}

fn unreadable(problem: &str, text: &str, line: usize) -> Error {
    Error::new(format_args!("{problem}, on line {line} of the text: {}", repr::string(&excerpt(text, line))))
}

fn load_yaml(value: &Object, args: Args) -> Result<Object> {
    let text = args.none().and(loadable(value))?;
    let text = text.need_str()?;
    yaml::load(text).map(Object::from).map_err(|error| unreadable(&error.problem, text, error.line))
}

fn load_json(value: &Object, args: Args) -> Result<Object> {
    let text = args.none().and(loadable(value))?;
    let text = text.need_str()?;
    json::load(text).map(Object::from).map_err(|error| unreadable(&error.problem, text, error.line))
}

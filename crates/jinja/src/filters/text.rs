//! Filters that make text from text.

use super::{Table, attribute_of, of_str, of_text};
use crate::error::bail;
use crate::limits::{check_text, collect};
use crate::methods::split::{is_space, lines};
use crate::methods::string;
use crate::object::Optional;
use crate::{Args, Dict, Object, Result, Text, format};

pub(super) const FILTERS: &Table = &[
    ("default", default),
    ("d", default),
    ("string", |value, args| args.none().and(value.to_text()).map(Object::Str)),
    ("lower", |value, args| of_text(value, args, str::to_lowercase)),
    ("upper", |value, args| of_text(value, args, str::to_uppercase)),
    ("capitalize", |value, args| of_text(value, args, string::capitalize)),
    ("title", |value, args| of_text(value, args, title)),
    ("trim", |value, args| string::strip(&value.to_text()?, args)),
    ("center", center),
    ("indent", indent),
    ("join", join),
    ("replace", replace),
    ("format", percent),
    ("truncate", truncate),
    ("wordcount", |value, args| of_text(value, args, word_count)),
    ("skip", |_, args| args.none().map(|()| "".into())),
    ("quote", quote),
    ("contains_whitespace", |value, args| of_str(value, args, |text| text.contains(is_space))),
    ("to_snake_case", |value, args| of_str(value, args, snake_case)),
    ("to_camelcase", camel_case),
    ("path_join", path_join),
];

fn default(value: &Object, args: Args) -> Result<Object> {
    let ([], [default, boolean]) = args.bind([], ["default_value", "boolean"])?;
    let is_absent = value.is_undefined() || (boolean.flag_or(false)? && !value.is_truthy()?);
    Ok(if is_absent { default.unwrap_or_else(|| "".into()) } else { value.clone() })
}

fn title(text: &str) -> String {
    string::recase(text, |previous, _| previous.is_none_or(|c| is_space(c) || "-({[<".contains(c)))
}

fn center(value: &Object, args: Args) -> Result<Object> {
    let width = args.optional("width")?.count_or(80)?;
    string::pad(&value.to_text()?, width, " ", string::left_of_centered).map(Object::from)
}

fn indent(value: &Object, args: Args) -> Result<Object> {
    let ([], [width, first, blank]) = args.bind([], ["width", "first", "blank"])?;
    let Object::Str(text) = value else { return Err(value.expected("a string")) };
    let margin = match &width {
        Some(Object::Str(margin)) => margin.to_string(),
        _ => string::pad("", width.count_or(4)?, " ", |_, _| 0)?,
    };
    let (first, blank, mut out) = (first.flag_or(false)?, blank.flag_or(false)?, String::new());
    for (index, (line, _)) in lines(&format!("{text}\n")).enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index > 0 { "\n" } else { "" }, if is_indented { &margin } else { "" }, line]);
        check_text(out.len())?;
    }
    Ok(Text::from(out).with_markup(text.is_markup()).into())
}

fn join(value: &Object, args: Args) -> Result<Object> {
    let ([], [separator, attribute]) = args.bind([], ["d", "attribute"])?;
    let separator = separator.map_or_else(|| Ok("".into()), |separator| separator.to_text())?;
    let mut out = String::new();
    for (index, item) in value.items()?.iter().enumerate() {
        out.extend([
            if index > 0 { &*separator } else { "" },
            &attribute_of(item, attribute.given(), None)?.to_text()?,
        ]);
        check_text(out.len())?;
    }
    Ok(out.into())
}

fn replace(value: &Object, args: Args) -> Result<Object> {
    let ([old, new], [count]) = args.bind(["old", "new"], ["count"])?;
    let positional = vec![old.to_text()?.into(), new.to_text()?.into(), count.into()];
    string::replace(&value.to_text()?, Args { positional, ..Args::default() })
}

fn percent(value: &Object, Args { positional, keywords }: Args) -> Result<Object> {
    let values = match (positional.is_empty(), keywords.is_empty()) {
        (_, true) => Object::tuple(positional),
        (true, false) => Dict::from_iter(keywords).into(),
        (false, false) => bail!("give the values either by position or by name"),
    };
    format::percent(&value.to_text()?, &values).map(Object::from)
}

fn truncate(value: &Object, args: Args) -> Result<Object> {
    let ([], [length, killwords, end, leeway]) = args.bind([], ["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.count_or(255)?, end.str_or("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else { bail!("the length is shorter than the end") };
    if value.length()? <= length.saturating_add(leeway.count_or(5)?) {
        return Ok(value.clone());
    }
    let cut: String = value.need_str()?.chars().take(room).collect();
    let kept = if killwords.flag_or(false)? { None } else { cut.rsplit_once(' ').map(|(words, _)| words) };
    Ok([kept.unwrap_or(&cut), end].concat().into())
}

fn word_count(text: &str) -> usize {
    text.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(|word| !word.is_empty()).count()
}

/// Python's `shlex.quote`.
fn quote(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    let text = if value.is_truthy()? { value.need_str()? } else { "" };
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        return Ok(value.clone());
    }
    Ok(format!("'{}'", text.replace('\'', r#"'"'"'"#)).into())
}

fn snake_case(text: &str) -> String {
    let mut out = String::new();
    for (at, c) in text.char_indices() {
        let borders_lower =
            text[..at].ends_with(char::is_lowercase) || text[at + c.len_utf8()..].starts_with(char::is_lowercase);
        out.extend((at > 0 && c.is_uppercase() && borders_lower).then_some('_').into_iter().chain(c.to_lowercase()));
    }
    out
}

fn camel_case(value: &Object, args: Args) -> Result<Object> {
    let is_upper = args.optional("uppercamel")?.flag_or(false)?;
    let word =
        |(index, word): (usize, &str)| if index > 0 || is_upper { string::capitalize(word) } else { word.to_owned() };
    Ok(value.need_str()?.split('_').enumerate().map(word).collect::<String>().into())
}

/// Unlike Python's `os.path.join`, a later part that starts with a slash does not start over.
fn path_join(value: &Object, mut args: Args) -> Result<Object> {
    args.take("use_posixpath");
    let parts = std::iter::once(value.clone()).chain(args.rest()?);
    let parts = collect(parts.map(|part| part.need_str().map(normal_path)).collect::<Result<Vec<_>>>()?)?;
    Ok(normal_path(&string::join(&parts, "/")?).into())
}

fn normal_path(path: &str) -> String {
    let (root, mut parts) = (if path.starts_with('/') { "/" } else { "" }, Vec::new());
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        let cancels = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || !root.is_empty());
        parts.extend((!cancels).then_some(part));
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { root.to_owned() + &parts.join("/") }
}

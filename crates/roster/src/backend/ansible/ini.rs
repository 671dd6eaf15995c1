//! The INI form of an inventory.

use brine_value::{Value, yaml};

use super::connection;
use super::groups::{Groups, UNGROUPED};
use crate::entry::Field;
use crate::{Error, Place, text};

enum Section {
    Hosts,
    Variables,
    Children,
}

pub(super) fn parse(text: &str, source: &Place, groups: &mut Groups) -> Result<(), Error> {
    let (mut group, mut section) = (UNGROUPED, Section::Hosts);
    for (line, place) in text::content_lines(text, source).filter(|(line, _)| !line.starts_with(';')) {
        let bare = line.split('#').next().unwrap_or(line).trim_end();
        if let Some(heading) =
            bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|it| !it.contains('='))
        {
            (group, section) = match heading.split_once(':') {
                None => (heading, Section::Hosts),
                Some((group, "hosts")) => (group, Section::Hosts),
                Some((group, "vars")) => (group, Section::Variables),
                Some((group, "children")) => (group, Section::Children),
                Some(_) => return Err(place.error("expected [group], [group:vars] or [group:children]")),
            };
            groups.declare(group);
            continue;
        }
        match section {
            Section::Children => groups.add_child(group, bare, &place),
            Section::Variables => groups.add_variables(group, [variable(line, &place)?]),
            Section::Hosts if line.starts_with('[') && !line.contains(']') => {
                return Err(place.error("the heading lacks its ']'"));
            }
            Section::Hosts => {
                let words = shlex::split(line).unwrap_or_default();
                let (pattern, rest) = words.split_first().ok_or_else(|| place.error("a quote is not closed"))?;
                let variables = rest.iter().map(|word| variable(word, &place)).collect::<Result<Vec<_>, _>>()?;
                groups.add_hosts(group, pattern, &variables, &place)?;
            }
        }
    }
    Ok(())
}

fn variable(text: &str, place: &Place) -> Result<Field, Error> {
    let (name, value) = text.split_once('=').ok_or_else(|| place.error("expected a variable as name=value"))?;
    let name = name.trim();
    // A password may well hold what looks like a comment.
    let is_bare = !name.contains("pass") && !value.contains(['"', '\'']);
    let value = value.split_once(" #").filter(|_| is_bare).map_or(value, |(value, _)| value).trim();
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let value = match unquoted {
        Some(text) => text.into(),
        None if connection::is_verbatim(name) => value.into(),
        None => literal(value).unwrap_or_else(|| value.into()),
    };
    Ok(Field::new(name, value, place))
}

/// The Python literal that `text` spells, if any.
fn literal(text: &str) -> Option<Value> {
    match text {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        "None" => Some(Value::Null),
        _ if text.starts_with(['[', '{']) && !text.starts_with("{{") => yaml::load(text).ok(),
        _ if text.contains('.') => text.parse().ok().map(Value::Float),
        _ => text.parse().ok().filter(|number: &i128| number.to_string() == text).map(Value::Int),
    }
}

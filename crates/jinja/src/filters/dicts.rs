//! Filters that look into, change or build dicts and other objects.

use brine_value::lookup::DELIMITER;

use super::Table;
use super::numbers::number_or_text;
use crate::error::bail;
use crate::limits::collect;
use crate::object::Optional;
use crate::{Args, Aspect, Dict, List, Object, Result, nested};

pub(super) const FILTERS: &Table = &[
    ("items", items),
    ("attr", attribute),
    ("method_call", call_method),
    ("traverse", traverse),
    ("set_dict_key_value", |root, args| change_entry(root, args, |_, value| Ok(value))),
    ("update_dict_key_value", |root, args| change_entry(root, args, updated)),
    ("append_dict_key_value", |root, args| change_entry(root, args, |old, value| extended(old, vec![value]))),
    ("extend_dict_key_value", |root, args| change_entry(root, args, |old, value| extended(old, value.items()?))),
    ("compare_dicts", compare),
    ("to_entries", to_entries),
    ("from_entries", from_entries),
    ("mysql_to_dict", from_table),
];

fn items(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    Ok(Object::generator(if value.is_undefined() { Vec::new() } else { value.need_dict()?.view(Aspect::Items) }))
}

fn attribute(value: &Object, args: Args) -> Result<Object> {
    let name = args.one("name")?;
    Ok(value.defined()?.own_attribute(name.need_str()?).unwrap_or_else(|| value.missing(name)))
}

/// As in Salt, a method that does not exist gives `None`.
fn call_method(value: &Object, mut args: Args) -> Result<Object> {
    let Some(name) = args.take_first() else { bail!("the name of the method is missing") };
    match value.defined()?.own_attribute(name.need_str()?) {
        Some(Object::Native(method)) => method.call(args),
        Some(other) => Err(other.expected("a method")),
        None => Ok(Object::None),
    }
}

fn traverse(root: &Object, args: Args) -> Result<Object> {
    let ([path], [default, delimiter]) = args.bind(["key"], ["default", "delimiter"])?;
    let root = root.defined()?;
    let found = match &path {
        Object::Str(path) => nested::traverse(root, path, delimiter.str_or(DELIMITER)?),
        Object::Int(_) => nested::child(root, &path),
        steps => steps.items()?.iter().try_fold(root.clone(), |parent, step| nested::child(&parent, step)),
    };
    Ok(found.or(default).into())
}

/// Replaces the entry at a path, making dicts on the way, with `change` of the old entry and the given value.
fn change_entry(root: &Object, args: Args, change: fn(Object, Object) -> Result<Object>) -> Result<Object> {
    let ([path, value], [delimiter, _]) = args.bind(["keys", "value"], ["delimiter", "ordered_dict"])?;
    let steps = collect(path.need_str()?.split(delimiter.str_or(DELIMITER)?))?;
    let Some((last, leading)) = steps.split_last() else { return Ok(root.clone()) };
    let mut parent = root.need_dict()?.clone();
    for step in leading {
        let child = parent.get(step).and_then(|child| child.as_dict().cloned()).unwrap_or_default();
        parent.insert(step.clone(), child.clone().into())?;
        parent = child;
    }
    parent.insert(last.clone(), change(parent.get(last).into(), value)?)?;
    Ok(root.clone())
}

fn updated(old: Object, value: Object) -> Result<Object> {
    let dict = if old.is_none() { Dict::default() } else { old.need_dict()?.clone() };
    dict.update(&value).map(|()| dict.into())
}

fn extended(old: Object, items: Vec<Object>) -> Result<Object> {
    let list = match old {
        Object::None => List::default(),
        Object::List(list) => list,
        other => return Err(other.expected("a list at that key")),
    };
    list.extend(items).map(|()| list.into())
}

fn compare(old: &Object, args: Args) -> Result<Object> {
    let new = args.one("new")?;
    let (old, new, changes) = (old.need_dict()?, new.need_dict()?, Dict::default());
    for key in new.keys().into_iter().chain(old.keys()) {
        let change = match (old.get(&key), new.get(&key)) {
            (Some(before), Some(after)) if before.equals(&after)? => continue,
            (before, Some(after)) => [("old", before.unwrap_or_else(|| "".into())), ("new", after)],
            (before, None) => [("new", "".into()), ("old", before.into())],
        };
        changes.insert(key, Dict::from_iter(change).into())?;
    }
    Ok(changes.into())
}

fn to_entries(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    let entries = match value {
        Object::Dict(dict) => dict.entries(),
        Object::List(list) => list.to_vec().into_iter().enumerate().map(|(index, item)| (index.into(), item)).collect(),
        _ => return Err(value.expected("a dict or a list")),
    };
    collect(entries.into_iter().map(|(key, value)| Dict::from_iter([("key", key), ("value", value)]))).map(Object::from)
}

fn from_entries(value: &Object, args: Args) -> Result<Object> {
    let dict = args.none().map(|()| Dict::default())?;
    for entry in value.items()? {
        let fields = entry.need_dict()?.entries();
        let field = |name| {
            let is_named =
                |(key, _): &&(Object, Object)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
            Object::from(fields.iter().rfind(is_named).map(|(_, value)| value.clone()))
        };
        let key = if field("key").is_truthy()? { field("key") } else { field("name") };
        if key.is_truthy()? {
            dict.insert(key, field("value"))?;
        }
    }
    Ok(dict.into())
}

/// Reads the lines of a table that the `mysql` client drew into rows, each under its value in one column.
fn from_table(value: &Object, args: Args) -> Result<Object> {
    let (key, rows, mut headers) = (args.one("key")?, Dict::default(), Vec::new());
    for line in value.items()? {
        let Some((_, cells)) = line.need_str()?.rsplit_once('|').and_then(|(cells, _)| cells.split_once('|')) else {
            continue;
        };
        let cells = cells.split('|').map(str::trim);
        if headers.is_empty() {
            headers = cells.map(crate::Text::from).collect();
        } else {
            let row = Object::Dict(headers.iter().cloned().zip(cells.map(number_or_text)).collect());
            rows.insert(row.item(&key)?, row)?;
        }
    }
    Ok(rows.into())
}

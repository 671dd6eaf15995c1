use brine_engine::{CheckResult, StateContext};
use brine_functions::{Result, arguments, fail};
use brine_value::lookup::DELIMITER;
use brine_value::{Value, map};

use crate::grains::store::Grain;
use crate::registry::register_states;
use crate::shared::change::Change;

register_states! {
    /// Fails unless a grain exists.
    "grains.exists" => exists;
    /// Sets a grain in `/etc/salt/grains`. Later states see it.
    "grains.present" => present;
    /// Sets a grain to null, or deletes it.
    "grains.absent" => absent;
    /// Keeps items in a grain that is a list, and makes the list if need be.
    "grains.list_present" => list_present;
    /// Keeps items out of a grain that is a list.
    "grains.list_absent" => list_absent;
    /// Adds an item to a grain that exists.
    "grains.append" => append;
}

arguments! {
    struct Exists {
        /// The grain, or a path such as `a:b`.
        name: String,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }

    struct Present {
        /// The grain, or a path such as `a:b`.
        name: String,
        /// Its value.
        value: Value,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
        /// Whether a list or a mapping may replace the old value, or be replaced.
        force: bool = false,
    }

    struct Absent {
        /// The grain, or a path such as `a:b`.
        name: String,
        /// Whether the key goes too.
        destructive: bool = false,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
        /// Whether a list or a mapping may go.
        force: bool = false,
    }

    struct Items {
        /// The grain, or a path such as `a:b`.
        name: String,
        /// One item or a list.
        value: Value,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }

    struct Append {
        /// The grain, or a path such as `a:b`.
        name: String,
        /// The item.
        value: Value,
        /// Whether a grain that is no list becomes the first item of one.
        convert: bool = false,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }
}

fn exists(turn: &StateContext<'_>, state: Exists) -> Result<CheckResult> {
    match Grain::find(turn.context, &state.name, &state.delimiter)?.value() {
        Some(_) => Ok(CheckResult::unchanged("Grain exists")),
        None => fail!("Grain does not exist"),
    }
}

fn present(turn: &StateContext<'_>, Present { name, value, delimiter, force }: Present) -> Result<CheckResult> {
    let grain = Grain::find(turn.context, &name, &delimiter)?;
    let name = name.replace(&delimiter, DELIMITER);
    let predicted = match grain.value() {
        Some(old) if *old == value => return Ok(CheckResult::unchanged("Grain is already set")),
        Some(_) => map! { "changed" => map! { &name => value.clone() } },
        None => map! { "new" => &name },
    };
    let (verb, update) = (format!("set to {value}"), grain.set(Some(value), force)?);
    let changes = update.describe();
    Ok(Change::new(update, format!("Grain {name}"), &verb).predicting(predicted).reporting(changes))
}

fn absent(turn: &StateContext<'_>, Absent { name, destructive, delimiter, force }: Absent) -> Result<CheckResult> {
    let grain = Grain::find(turn.context, &name, &delimiter)?;
    let name = name.replace(&delimiter, DELIMITER);
    if grain.value().is_none_or(|old| old.is_null() && !destructive) {
        return Ok(CheckResult::unchanged(format!("Grain {name} is already absent")));
    }
    let (value, verb, changes) = if destructive {
        (None, "deleted", map! { "deleted" => &name })
    } else {
        (Some(Value::Null), "set to None", map! { "grain" => &name, "value" => Value::Null })
    };
    // The context keeps a deleted grain until this state has ended.
    Ok(Change::new(grain.set(value, force)?, format!("Grain {name}"), verb)
        .checked_once()
        .predicting(changes.clone())
        .reporting(changes))
}

fn as_items(value: Value) -> Vec<Value> {
    if let Value::List(items) = value { items } else { vec![value] }
}

/// An empty value of any kind counts as an empty list.
fn items_of(grain: &Grain, name: &str) -> Result<Vec<Value>> {
    match grain.value().filter(|value| value.is_truthy()) {
        None => Ok(Vec::new()),
        Some(Value::List(items)) => Ok(items.clone()),
        Some(_) => fail!("Grain {name} is not a valid list"),
    }
}

fn list_present(turn: &StateContext<'_>, Items { name, value, delimiter }: Items) -> Result<CheckResult> {
    let grain = Grain::find(turn.context, &name, &delimiter)?;
    let mut items = items_of(&grain, &name)?;
    let (subject, known) = (format!("Value {value}"), items.len());
    for item in as_items(value) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
    if items.len() == known {
        return Ok(CheckResult::unchanged(format!("{subject} is already in grain {name}")));
    }
    let update = grain.set(Some(items.into()), true)?;
    let changes = map! { "new" => update.describe() };
    Ok(Change::new(update, subject, &format!("appended to grain {name}"))
        .predicting(map! { "new" => grain.value().cloned().unwrap_or_else(|| "".into()) })
        .reporting(changes))
}

fn list_absent(turn: &StateContext<'_>, Items { name, value, delimiter }: Items) -> Result<CheckResult> {
    let grain = Grain::find(turn.context, &name, &delimiter)?;
    let mut items = items_of(&grain, &name)?;
    let subject = format!("Value {value}");
    let deleted: Vec<_> = as_items(value).into_iter().filter(|item| items.contains(item)).collect();
    if deleted.is_empty() {
        return Ok(CheckResult::unchanged(format!("{subject} is absent from grain {name}")));
    }
    items.retain(|item| !deleted.contains(item));
    let changes = map! { "deleted" => deleted };
    Ok(Change::new(grain.set(Some(items.into()), true)?, subject, &format!("deleted from grain {name}"))
        .predicting(changes.clone())
        .reporting(changes))
}

fn append(turn: &StateContext<'_>, Append { name, value, convert, delimiter }: Append) -> Result<CheckResult> {
    let grain = Grain::find(turn.context, &name, &delimiter)?;
    let Some(old) = grain.value() else { fail!("Grain {name} does not exist") };
    let Some(mut items) = grain.items(convert) else { fail!("Grain {name} is not a valid list") };
    let (subject, changes) = (format!("Value {value}"), map! { "added" => value.clone() });
    let new: Vec<_> = as_items(value).into_iter().filter(|item| !items.contains(item)).collect();
    if new.is_empty() && old.as_list().is_some() {
        return Ok(CheckResult::unchanged(format!("{subject} is already in the list for grain {name}")));
    }
    items.extend(new);
    Ok(Change::new(grain.set(Some(items.into()), true)?, subject, &format!("added to grain {name}"))
        .predicting(changes.clone())
        .reporting(changes))
}

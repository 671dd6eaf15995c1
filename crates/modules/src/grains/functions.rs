//! The functions that set grains. Those that read them need no machine.

use brine_functions::arguments::Ignored;
use brine_functions::{ChangeContext, Result, arguments};
use brine_system::Writer;
use brine_value::lookup::DELIMITER;
use brine_value::{Map, Value, map};

use crate::grains::store::{Grain, Update};
use crate::handles::Writes;
use crate::registry::register_functions;
use crate::shared::effect::Effect;

register_functions! {
    /// Sets a grain in `/etc/salt/grains`.
    "grains.setval" => |context: &ChangeContext, call: SetVal| store(&context.writer(), map! { call.key => call.val }, call.destructive), Changes;
    /// Sets several grains.
    "grains.setvals" => |context: &ChangeContext, call: SetVals| store(&context.writer(), call.grains, call.destructive), Changes;
    /// Sets a grain that may be nested.
    "grains.set" => set, Changes;
    /// Adds to a grain that is a list.
    "grains.append" => append, Changes;
    /// Takes an item from a grain that is a list.
    "grains.remove" => remove, Changes;
    /// Sets a grain to null, or deletes it.
    "grains.delval" => delval, Changes;
    /// Deletes a grain.
    "grains.delkey" => delkey, Changes;
}

arguments! {
    struct SetVal {
        /// The grain.
        key: String,
        /// Its value.
        val: Value,
        /// Whether null deletes the grain.
        destructive: bool = false,
        /// Pillar is compiled afresh for each job.
        _refresh_pillar: Ignored,
    }

    struct SetVals {
        /// The values, by grain.
        grains: Map,
        /// Whether null deletes a grain.
        destructive: bool = false,
        /// Pillar is compiled afresh for each job.
        _refresh_pillar: Ignored,
    }

    struct Set {
        /// The grain, or a path such as `a:b`.
        key: String,
        /// Its value.
        val: Value = "".into(),
        /// Whether a list or a mapping may replace the old value, or be replaced.
        force: bool = false,
        /// Whether null deletes the grain.
        destructive: bool = false,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }

    struct Append {
        /// The grain, or a path such as `a:b`.
        key: String,
        /// One item or a list.
        val: Value,
        /// Whether a grain that is no list becomes the first item of one.
        convert: bool = false,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }

    struct Remove {
        /// The grain, or a path such as `a:b`.
        key: String,
        /// The item.
        val: Value,
        /// What separates the parts of the path.
        delimiter: String = DELIMITER.into(),
    }

    struct DelVal {
        /// The grain, or a path such as `a:b`.
        key: String,
        /// Whether the key goes too.
        destructive: bool = false,
        /// Whether a list or a mapping may go.
        force: bool = false,
    }

    struct DelKey {
        /// The grain, or a path such as `a:b`.
        key: String,
        /// Whether a list or a mapping may go.
        force: bool = false,
    }
}

fn unless_deleted(value: Value, destructive: bool) -> Option<Value> {
    (!(destructive && value.is_null())).then_some(value)
}

fn commit(writer: &Writer, update: Update) -> Result<Map> {
    let changes = update.describe();
    update.perform(writer).map(|()| changes)
}

fn store(writer: &Writer, grains: Map, destructive: bool) -> Result<Map> {
    commit(writer, Update(grains.into_iter().map(|(key, value)| (key, unless_deleted(value, destructive))).collect()))
}

fn set(context: &ChangeContext, call: Set) -> Result<Map> {
    let grain = Grain::find(context, &call.key, &call.delimiter)?;
    let value = unless_deleted(call.val, call.destructive);
    let (result, comment, changes) = match grain.set(value.clone(), call.force) {
        _ if grain.value() == value.as_ref() => (true, "Grain is already set".into(), Map::new()),
        Ok(update) => (true, String::new(), commit(&context.writer(), update)?),
        Err(refusal) => (false, refusal.to_string(), Map::new()),
    };
    Ok(map! { "comment" => comment, "changes" => changes, "result" => result })
}

fn delval(context: &ChangeContext, DelVal { key, destructive, force }: DelVal) -> Result<Map> {
    set(context, Set { key, val: Value::Null, force, destructive, delimiter: DELIMITER.into() })
}

fn delkey(context: &ChangeContext, DelKey { key, force }: DelKey) -> Result<Map> {
    delval(context, DelVal { key, destructive: true, force })
}

fn append(context: &ChangeContext, Append { key, val, convert, delimiter }: Append) -> Result<Value> {
    let grain = Grain::find(context, &key, &delimiter)?;
    let Some(mut items) = grain.items(convert) else { return Ok(format!("The key {key} is not a valid list").into()) };
    match val {
        _ if items.contains(&val) => return Ok(format!("The val {val} was already in the list {key}").into()),
        Value::List(new) => items.extend(new),
        item => items.push(item),
    }
    commit(&context.writer(), grain.set(Some(items.into()), true)?).map(Value::from)
}

fn remove(context: &ChangeContext, Remove { key, val, delimiter }: Remove) -> Result<Value> {
    let writer = &context.writer();
    let grain = Grain::find(context, &key, &delimiter)?;
    let Some(mut items) = grain.items(false) else { return Ok(format!("The key {key} is not a valid list").into()) };
    let Some(position) = items.iter().position(|item| *item == val) else {
        return Ok(format!("The val {val} was not in the list {key}").into());
    };
    items.remove(position);
    commit(writer, grain.set(Some(items.into()), true)?).map(Value::from)
}

//! Summaries of the pillar.

use brine_value::lookup::{self, DELIMITER};
use brine_value::{Map, Value};

use crate::arguments::Rest;
use crate::{Context, Function, Result, arguments, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// The named entries of the pillar.
    "pillar.item" => |context: &Context, selection: Selection| Ok(selection.of(&context.pillar)), Reads, NeedsPillar;
    /// The pillar's top-level keys.
    "pillar.ls" => |context: &Context, ()| Ok(context.pillar.keys().cloned().collect::<Value>()), Reads, NeedsPillar;
    /// The pillar, with the type of each value in its place.
    "pillar.obfuscate" => obfuscate, Reads, NeedsPillar;
};

arguments! {
    struct Selection {
        keys: Rest,
        /// Stands in for an entry that is missing, which is otherwise left out.
        default: Option<Value>,
        delimiter: String = DELIMITER.into(),
    }
}

impl Selection {
    fn of(self, data: &Map) -> Map {
        select(data, self.keys.0, self.default.as_ref(), &self.delimiter)
    }
}

/// The entries of `data` that `keys` name.
pub fn select(data: &Map, keys: Vec<Value>, default: Option<&Value>, delimiter: &str) -> Map {
    let find = |key: &Value| data.get(key).or_else(|| lookup::find(data, key.as_str()?, delimiter)).or(default);
    keys.into_iter().filter_map(|key| find(&key).map(|value| (key, value.clone()))).collect()
}

fn obfuscate(context: &Context, (): ()) -> Result<Value> {
    Ok(types_in(&context.pillar))
}

fn types_in(map: &Map) -> Value {
    Value::Map(map.iter().map(|(key, value)| (key.clone(), type_of(value))).collect())
}

fn type_of(value: &Value) -> Value {
    match value {
        Value::Map(map) => types_in(map),
        Value::List(items) => items.iter().map(type_of).collect(),
        scalar => format!("<{}>", brine_value::repr::type_name(scalar)).into(),
    }
}

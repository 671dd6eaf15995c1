//! The layouts meant for `grep` and shell loops.

use brine_value::{Map, Value};

use super::text;

/// Each line of each return, after its host's id.
pub(super) fn txt(returns: &Map) -> String {
    let mut out = String::new();
    for (host, value) in returns {
        out.extend(text::lines(&value.to_string()).map(|line| format!("{host}: {line}\n")));
    }
    out
}

/// Every scalar in `value` on a line of its own, without keys.
pub(super) fn values(value: &Value) -> String {
    match value {
        Value::Map(map) => map.values().map(values).collect(),
        Value::List(items) => items.iter().map(values).collect(),
        scalar => scalar.to_string() + "\n",
    }
}

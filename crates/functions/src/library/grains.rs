//! Summaries of the grains.

use brine_value::lookup::{self, DELIMITER};
use brine_value::{Map, Value, sorted_entries};

use super::pillar::select;
use crate::arguments::Rest;
use crate::{Context, Function, Result, arguments, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// All grains.
    "grains.items" => |context: &Context, Items { sanitize }| Ok(sanitized((*context.grains).clone(), sanitize)), Reads;
    /// The named grains.
    "grains.item" => item, Reads;
    /// The names of all grains.
    "grains.ls" => names, Reads;
    /// Whether a grain has this value, compared as text.
    "grains.equals" => equals, Reads;
};

arguments! {
    struct Items {
        /// Hides the names and the serial number of the host.
        sanitize: bool = false,
    }

    struct Item {
        keys: Rest,
        /// Stands in for a grain that is missing, which is otherwise left out.
        default: Option<Value>,
        delimiter: String = DELIMITER.into(),
        /// Hides the names and the serial number of the host.
        sanitize: bool = false,
    }

    struct Equals {
        key: String,
        value: Value,
    }
}

fn item(context: &Context, args: Item) -> Result<Map> {
    Ok(sanitized(select(&context.grains, args.keys.0, args.default.as_ref(), &args.delimiter), args.sanitize))
}

fn names(context: &Context, (): ()) -> Result<Value> {
    Ok(sorted_entries(&context.grains, true).into_iter().map(|(name, _)| name.clone()).collect())
}

fn equals(context: &Context, Equals { key, value }: Equals) -> Result<bool> {
    Ok(lookup::find(&context.grains, &key, DELIMITER).map(Value::to_string).unwrap_or_default() == value.to_string())
}

fn sanitized(mut grains: Map, sanitize: bool) -> Map {
    for (name, value) in grains.iter_mut().filter(|_| sanitize) {
        *value = match name.as_str() {
            Some("fqdn" | "id") => "MINION.DOMAINNAME".into(),
            Some("host" | "localhost" | "nodename") => "MINION".into(),
            Some("domain") => "DOMAINNAME".into(),
            Some("serialnumber") => without_last_quarter(&value.to_string()).into(),
            _ => continue,
        };
    }
    grains
}

fn without_last_quarter(text: &str) -> String {
    let kept = text.chars().count() * 3 / 4;
    text.chars().enumerate().map(|(index, c)| if index < kept { c } else { 'X' }).collect()
}

use brine_functions::arguments::OneOrMany;
use brine_functions::{Context, Result, arguments};
use brine_value::{Map, Value};

use crate::registry::register_functions;

register_functions! {
    /// One environment variable.
    "environ.get" => |_: &Context, get: Get| Ok(variable(&get.key).unwrap_or(get.default)), Bare;
    /// Whether an environment variable is set, to a given value if there is one.
    "environ.has_value" => has_value, Bare;
    /// Some environment variables, by name.
    "environ.item" => item, Bare;
    /// All environment variables, by name.
    "environ.items" => items, Bare;
}

arguments! {
    struct Get {
        /// The variable's name.
        key: String,
        /// What to return if it is not set.
        default: Value = "".into(),
    }

    struct HasValue {
        /// The variable's name.
        key: String,
        /// The value to compare with.
        value: Option<Value>,
    }

    struct Item {
        /// One name or a list.
        keys: OneOrMany<String>,
        /// The value for one that is not set.
        default: Value = "".into(),
    }
}

fn variable(name: &str) -> Option<Value> {
    std::env::var_os(name).map(|value| value.display().to_string().into())
}

fn has_value(_: &Context, query: HasValue) -> Result<bool> {
    Ok(variable(&query.key).is_some_and(|found| query.value.is_none_or(|wanted| wanted == found)))
}

fn item(_: &Context, query: Item) -> Result<Map> {
    Ok(query.keys.0.iter().map(|name| (name, variable(name).unwrap_or_else(|| query.default.clone()))).collect())
}

fn items(_: &Context, (): ()) -> Result<Map> {
    Ok(std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string())).collect())
}

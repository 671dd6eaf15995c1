//! Reads booleans strictly.

use brine_functions::Fault;
use brine_site::config::Config;

pub fn switch(config: &Config, key: &str) -> Result<bool, Fault> {
    Ok(config.settings.get::<Switch>(key)?.is_some_and(|switch| switch.0))
}

/// A boolean that must be one: by Python's truth, the text `false` would turn a safeguard off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Switch(pub bool);

impl brine_functions::arguments::FromArgument for Switch {
    const REQUIRED: bool = false;

    fn from_argument(value: brine_value::Value) -> brine_functions::Result<Self> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" | "none" | "" => Ok(Self(false)),
            _ => brine_functions::fail!("expected true or false, found {}", value.kind()),
        }
    }
}

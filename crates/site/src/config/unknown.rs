//! Judges the names in a config that are not keys of brine's.

use brine_functions::Fault;
use brine_sls::UNSUPPORTED_SETTINGS;
use brine_value::suggest::{did_you_mean, slip};
use brine_value::{Map, Value};

use super::Settings;
use super::keys::KEYS;

/// The names of Salt's master and minion options, one on each line. A config that is shared with Salt may hold any.
const SALT_KEYS: &str = include_str!("salt_keys.txt");

fn honoured() -> impl Iterator<Item = &'static str> {
    KEYS.iter().map(|key| key.name).chain(UNSUPPORTED_SETTINGS)
}

/// Tells whether brine or Salt has a key of this name.
pub fn is_known_key(name: &str) -> bool {
    honoured().chain(SALT_KEYS.lines()).any(|known| known == name)
}

/// Returns the key that `name` is one slip from, unless brine or Salt knows `name` itself.
fn slip_of_key(name: &str) -> Option<&'static str> {
    if is_known_key(name) { None } else { slip(name, honoured()) }
}

/// Fails for a key of `ssh_minion_opts` that is one slip from a real one.
fn check_minion_opts(opts: &Map) -> Result<(), String> {
    let found = opts.keys().filter_map(Value::as_str).find_map(|name| Some((name, slip_of_key(name)?)));
    found.map_or(Ok(()), |(name, meant)| Err(format!("there is no option '{name}'; did you mean '{meant}'?")))
}

/// Fails for a key that is one slip from a real one, and returns a warning for each other unknown key.
///
/// A mapping, or a name with a dot, gets no warning: modules and `config.get` keep their settings under such keys.
pub fn review(settings: &Settings) -> Result<Vec<Fault>, Fault> {
    let mut warnings = Vec::new();
    for (name, value) in settings.values() {
        let Some(name) = name.as_str().filter(|name| !is_known_key(name)) else { continue };
        if let Some(meant) = slip(name, honoured()) {
            return Err(settings.fault_in_name(name, format_args!("there is no such key; did you mean '{meant}'?")));
        }
        if value.as_map().is_none() && !name.contains('.') {
            let hint = did_you_mean(name, honoured());
            warnings.push(settings.fault_in_name(name, format_args!("neither brine nor Salt has this key{hint}")));
        }
    }
    if let Some(Value::Map(opts)) = settings.values().get("ssh_minion_opts") {
        check_minion_opts(opts).map_err(|problem| settings.fault("ssh_minion_opts", problem))?;
    }
    Ok(warnings)
}

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::FromArgument;
use brine_functions::{Result, arguments};
use brine_value::{Value, map};

use crate::registry::register_states;
use crate::shared::arguments::AbsolutePath;
use crate::shared::change::Change;
use crate::sysctl;

register_states! {
    /// Sets a kernel parameter, now and for later boots.
    "sysctl.present" => present;
}

arguments! {
    struct Present {
        /// The parameter, such as `vm.swappiness`.
        name: String,
        /// Its value.
        value: Value,
        /// The file to record it in: by default `/etc/sysctl.d/99-salt.conf` under systemd, else `/etc/sysctl.conf`.
        config: Option<AbsolutePath>,
    }
}

fn present(_: &StateContext<'_>, state: Present) -> Result<CheckResult> {
    let value = String::from_argument(state.value.clone())?;
    let subject = format!("Sysctl value {} = {value}", state.name);
    Ok(match sysctl::persist(&state.name, &value, state.config.as_deref())? {
        None => CheckResult::unchanged(format!("{subject} is already set")),
        // Some parameters can only be written.
        Some(effect) => Change::new(effect, subject, "set")
            .checked_once_if(sysctl::get(&state.name).is_err())
            .reporting(map! { state.name => state.value }),
    })
}

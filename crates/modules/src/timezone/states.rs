use brine_engine::{CheckResult, StateContext};
use brine_functions::{Result, arguments};
use brine_value::Map;

use crate::registry::register_states;
use crate::shared::change::Change;
use crate::timezone::{self, SetClockToUtc, SetZone};

register_states! {
    /// Sets the machine's time zone.
    "timezone.system" => system;
}

arguments! {
    struct System {
        /// The zone, such as `Europe/Oslo`.
        name: String,
        /// Whether to make the hardware clock keep UTC. False leaves it as it is.
        utc: bool = true,
    }
}

fn system(turn: &StateContext<'_>, state: System) -> Result<CheckResult> {
    let zone = (!timezone::is_current(&state.name)?).then(|| SetZone::new(turn.context, &state.name));
    let clock = (state.utc && !timezone::clock_keeps_utc()).then_some(SetClockToUtc);
    let subject = match (&zone, &clock) {
        (None, None) => return Ok(CheckResult::unchanged(format!("Timezone {} already set", state.name))),
        (Some(_), None) => format!("Timezone {}", state.name),
        (None, Some(_)) => "A hardware clock in UTC".into(),
        (Some(_), Some(_)) => format!("Timezone {}, with the hardware clock in UTC,", state.name),
    };
    let mut changes = Map::new();
    changes.extend(zone.is_some().then(|| ("timezone".into(), state.name.into())));
    changes.extend(clock.is_some().then(|| ("utc".into(), true.into())));
    Ok(Change::new((zone, clock), subject, "set").reporting(changes))
}

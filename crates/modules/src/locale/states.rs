use brine_engine::{CheckResult, StateContext};
use brine_functions::{Result, arguments};
use brine_value::map;

use crate::handles::Reads;
use crate::locale::{self, Generate, SetDefault};
use crate::registry::register_states;
use crate::shared::change::Change;

register_states! {
    /// Generates a locale that the machine lacks.
    "locale.present" => present;
    /// Sets the machine's `LANG`.
    "locale.system" => system;
}

arguments! {
    struct Locale {
        /// The locale, such as `en_US.UTF-8`.
        name: String,
    }
}

fn present(turn: &StateContext<'_>, Locale { name }: Locale) -> Result<CheckResult> {
    if locale::is_available(&turn.context.reader(), &name)? {
        return Ok(CheckResult::unchanged(format!("Locale {name} is already present")));
    }
    Ok(Change::new(Generate(name.clone()), format!("Locale {name}"), "generated").reporting(map! { "locale" => name }))
}

fn system(turn: &StateContext<'_>, Locale { name }: Locale) -> Result<CheckResult> {
    let subject = format!("System locale {name}");
    if locale::default(turn.context) == name {
        return Ok(CheckResult::unchanged(format!("{subject} already set")));
    }
    Ok(Change::new(SetDefault::new(turn.context, &name)?, subject, "set").reporting(map! { "locale" => name }))
}

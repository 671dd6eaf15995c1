use std::time::Duration;

use brine_functions::arguments::{Keywords, Rest};
use brine_functions::{Context, Error, Function, Result, arguments, functions};
use brine_value::{Map, map};

use crate::orchestrator::Orchestrator;

pub const FUNCTIONS: &[Function] = functions! {
    /// Returns its arguments.
    "test.arg" => arg, Reads;
    /// Returns its arguments.
    "test.raw_arg" => arg, Reads;
    /// Waits.
    "test.sleep" => sleep, Reads;
    /// Returns the master's options, without its passwords.
    "test.get_opts" => get_opts, Reads;
};

arguments! {
    struct Anything {
        positional: Rest,
        named: Keywords,
    }

    struct Sleep {
        /// In seconds.
        s_time: f64 = 10.0,
    }
}

fn arg(_: &Context, Anything { positional, named }: Anything) -> Result<Map> {
    Ok(map! { "args" => positional.0, "kwargs" => named.0 })
}

fn sleep(context: &Context, Sleep { s_time }: Sleep) -> Result<bool> {
    let duration = Duration::try_from_secs_f64(s_time).map_err(|cause| Error::during("s_time", cause))?;
    Orchestrator::of(context)?.pause(duration).map(|()| true)
}

fn get_opts(context: &Context, (): ()) -> Result<Map> {
    Ok(Map::clone(&context.opts))
}

//! `thin.cleanup` and `venv.cleanup`. What there is to remove is known to whoever runs the job.

use std::any::Any;

use brine_functions::{Context, Function, Result, arguments, fail, functions};
use brine_value::Map;

use crate::machine::{Copies, JobMachine};

pub const FUNCTIONS: &[Function] = functions! {
    /// Removes the thins of other releases of brine. Returns those `removed`, and those left `in_use`.
    "thin.cleanup" => |context: &Context, args: CleanUp| clean(context, Copies::Thins, &args), Bare;
    /// Removes superseded Salt Bundles and their caches. Returns those `removed`, and those left `in_use`.
    "venv.cleanup" => |context: &Context, args: CleanUp| clean(context, Copies::Bundles, &args), Bare;
};

inventory::submit!(crate::registry::Functions(FUNCTIONS));

arguments! {
    struct CleanUp {
        /// Wait until no job uses them. From within a job it never waits.
        wait: Option<bool>,
    }
}

fn clean(context: &Context, copies: Copies, args: &CleanUp) -> Result<Map> {
    let Some(JobMachine { janitor, .. }) = (&*context.machine as &dyn Any).downcast_ref() else {
        fail!("a clean-up can only be a job, or a state of one");
    };
    janitor.clean(copies, args.wait == Some(true))
}

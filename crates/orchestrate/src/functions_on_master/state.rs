use brine_functions::arguments::{Keywords, Rest};
use brine_functions::{Args, Context, Function, Result, Return, arguments, functions};
use brine_value::{Value, map};

use crate::orchestration;

pub const FUNCTIONS: &[Function] = functions! {
    /// Runs SLS files on the master, with the `salt.*` steps. It takes the arguments of `state.sls`.
    "state.orchestrate" => orchestrate, Changes;
    /// The same as `state.orchestrate`.
    "state.orch" => orchestrate, Changes;
    /// The same as `state.orchestrate`.
    "state.sls" => orchestrate, Changes;
    /// Runs one state on the master. It takes the arguments of `state.single`.
    "state.orchestrate_single" => single, Changes;
    /// Runs high data on the master. It takes the arguments of `state.high`.
    "state.orchestrate_high" => high, Changes;
    /// Shows the high data of an orchestration. It takes the arguments of `state.show_sls`.
    "state.orchestrate_show_sls" => show_sls, Reads;
    /// The same as `state.orchestrate_show_sls`.
    "state.orch_show_sls" => show_sls, Reads;
    /// Draws the requisites of an orchestration. It takes the arguments of a host's `state.graph`.
    "state.graph" => |context: &Context, args: Passed| on_master(context, "state.graph", args), Reads;
};

arguments! {
    struct Passed {
        positional: Rest,
        named: Keywords,
    }
}

/// What `function` gives on the master, under the master's id.
fn on_master(context: &Context, function: &str, Passed { positional, named }: Passed) -> Result<Return> {
    let outcome = orchestration::run(context, function, Args { positional: positional.0, named: named.0 })?;
    Ok(Return { value: map! { &context.id => outcome.value }.into(), failed: outcome.failed })
}

fn orchestrate(context: &Context, args: Passed) -> Result<Return> {
    let Return { value, failed } = on_master(context, "state.sls", args)?;
    let value = Value::from(map! { "data" => value, "outputter" => "highstate", "retcode" => i64::from(failed) });
    Ok(Return { value, failed })
}

fn single(context: &Context, args: Passed) -> Result<Return> {
    on_master(context, "state.single", args)
}

fn high(context: &Context, args: Passed) -> Result<Return> {
    on_master(context, "state.high", args)
}

fn show_sls(context: &Context, args: Passed) -> Result<Return> {
    on_master(context, "state.show_sls", args)
}

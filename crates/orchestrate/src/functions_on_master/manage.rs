use std::time::Duration;

use brine_functions::arguments::Ignored;
use brine_functions::{Args, Context, Function, Result, arguments, functions};
use brine_value::{Map, map};

use crate::orchestration::{Expression, Seconds, with_timeout};
use crate::orchestrator::Orchestrator;
use brine_master::{JobRequest, Target, TargetKind};

pub const FUNCTIONS: &[Function] = functions! {
    /// Lists the roster's hosts that take jobs, and those that do not.
    "manage.status" => status, Reads;
    /// Lists the roster's hosts that take jobs.
    "manage.up" => up, Reads;
    /// Lists the roster's hosts that do not take jobs.
    "manage.down" => down, Reads;
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

arguments! {
    struct Hosts {
        tgt: Expression = Expression("*".into()),
        tgt_type: TargetKind = TargetKind::Glob,
        /// For connecting, where the roster gives none.
        timeout: Seconds = Seconds(USUAL_TIMEOUT),
        /// There is no second round of asking.
        _gather_job_timeout: Ignored,
    }
}

/// The hosts that are up, and those that are down.
fn survey(context: &Context, hosts: Hosts) -> Result<[Vec<String>; 2]> {
    let orchestrator = Orchestrator::of(context)?;
    let targeted = with_timeout(orchestrator.resolve(Target::new(hosts.tgt.0, hosts.tgt_type))?, Some(hosts.timeout));
    let ping = JobRequest::Call { function: "test.ping".into(), args: Args::default() };
    let returns = orchestrator.block_on(orchestrator.run_job("manage", targeted, ping))?.by_host;
    let with = |failed| returns.values().filter(|it| it.failed == failed).map(|it| it.host.clone()).collect();
    Ok([with(false), with(true)])
}

fn status(context: &Context, hosts: Hosts) -> Result<Map> {
    survey(context, hosts).map(|[up, down]| map! { "up" => up, "down" => down })
}

fn up(context: &Context, hosts: Hosts) -> Result<Vec<String>> {
    survey(context, hosts).map(|[up, _]| up)
}

fn down(context: &Context, hosts: Hosts) -> Result<Vec<String>> {
    survey(context, hosts).map(|[_, down]| down)
}

use brine_functions::{Context, Error, Function, Result, arguments, fail, functions};
use brine_session::{Claim, Session};
use brine_value::{Map, Value, map};
use jiff::Timestamp;

use crate::orchestrator::Orchestrator;

pub const FUNCTIONS: &[Function] = functions! {
    /// Shows each host that a job holds, with its holder and those who wait, in order.
    "session.list" => list, Reads;
    /// Takes a host from its holder in the queue. That job is not stopped, and the host lock still protects it.
    "session.release" => release, Changes;
};

arguments! {
    struct Release {
        /// The host's id in the roster.
        host: String,
    }
}

fn describe(claim: Claim) -> Map {
    let since = Timestamp::try_from(claim.since).ok().map(|since| format!("{since:.0}"));
    map! { "jid" => claim.job, "master_id" => claim.master, "pid" => claim.pid, "since" => since }
}

fn failure(error: brine_session::Error) -> Error {
    Error::new(error.to_string())
}

fn list(context: &Context, (): ()) -> Result<Map> {
    let orchestrator = Orchestrator::of(context)?;
    let sessions = orchestrator.block_on(orchestrator.master.queue()?.list()).map_err(failure)?;
    let entry = |Session { host, holder, waiting }| {
        (host, map! { "holder" => describe(holder), "waiting" => waiting.into_iter().map(describe).collect::<Value>() })
    };
    Ok(sessions.into_iter().map(entry).collect())
}

fn release(context: &Context, Release { host }: Release) -> Result<Map> {
    let orchestrator = Orchestrator::of(context)?;
    let Some(holder) = orchestrator.block_on(orchestrator.master.queue()?.release(&host)).map_err(failure)? else {
        fail!("no job holds '{host}'");
    };
    Ok(map! { host => map! { "released" => describe(holder) } })
}

//! The other jobs of this user on this host: `saltutil.running` and `saltutil.kill_job`.

use brine_functions::{Error, Result, Return};
use brine_value::{Value, map};
use rustix::process::{Pid, Signal, kill_process};

use crate::record::{Heading, Record};
use crate::store::Store;

fn running() -> Result<Vec<Heading>> {
    let records = Record::live(&Store::open()?).map_err(|cause| Error::during("cannot list the jobs", cause))?;
    let mut headings: Vec<_> = records.into_iter().map(|record| record.heading).collect();
    headings.sort_by(|one, other| one.job.key.jid().cmp(other.job.key.jid()));
    Ok(headings)
}

pub fn list() -> Result<Return> {
    let describe = |Heading { job, pid, .. }| {
        map! { "jid" => job.key.jid(), "fun" => job.function, "pid" => pid, "master_id" => job.master_id }
    };
    Ok(running()?.into_iter().map(describe).collect::<Value>().into())
}

/// Salt returns an empty text where no such job runs.
pub fn kill(jid: &str) -> Result<Return> {
    let mut lines = Vec::new();
    for Heading { pid, .. } in running()?.into_iter().filter(|heading| heading.job.key.jid() == jid) {
        let Some(process) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { continue };
        // Its runner catches this, kills its commands and reports what was done.
        kill_process(process, Signal::TERM)
            .map_err(|cause| Error::during(format_args!("cannot signal {pid}"), cause))?;
        lines.push(format!("Signal 15 sent to job {jid} at pid {pid}"));
    }
    Ok(lines.join("\n").into())
}

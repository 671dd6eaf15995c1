//! The other jobs on this host: `saltutil.running` and `saltutil.kill_job`.

use std::thread;
use std::time::{Duration, Instant};

use brine_functions::{Error, Result, Return, fail};
use brine_value::{Value, map};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::processes::{Runner, other_runners};

/// A runner gets this long to end after each signal.
const GRACE: Duration = Duration::from_secs(10);
const RECHECK: Duration = Duration::from_millis(20);

pub fn list() -> Result<Return> {
    let mut runners: Vec<_> = other_runners().filter(|runner| runner.changes_host).collect();
    runners.sort_by(|one, other| one.job.key.jid().cmp(other.job.key.jid()));
    let describe = |Runner { job, pid, .. }| {
        map! { "jid" => job.key.jid(), "fun" => job.function, "pid" => pid, "master_id" => job.master_id }
    };
    Ok(runners.into_iter().map(describe).collect::<Value>().into())
}

/// Returns once the job's runners have ended. It is an error if the job has none here.
pub fn kill(jid: &str) -> Result<Return> {
    let mut lines = Vec::new();
    for runner in other_runners().filter(|runner| runner.job.key.jid() == jid).collect::<Vec<_>>() {
        // The runner catches SIGTERM, kills its commands and reports what was done.
        if !ends_on(&runner, Signal::TERM)? && !ends_on(&runner, Signal::KILL)? {
            fail!("job {jid} at pid {} has not ended on SIGKILL", runner.pid);
        }
        lines.push(format!("Signal 15 sent to job {jid} at pid {}", runner.pid));
    }
    if lines.is_empty() {
        fail!("job {jid} is not running on this host; if it is still queued, use 'brine run jobs.cancel {jid}'");
    }
    Ok(lines.join("\n").into())
}

fn ends_on(runner: &Runner, signal: Signal) -> Result<bool> {
    let Some(process) = i32::try_from(runner.pid).ok().and_then(Pid::from_raw) else { return Ok(false) };
    match kill_process(process, signal) {
        Ok(()) | Err(Errno::SRCH) => {}
        Err(cause) => return Err(Error::during(format_args!("cannot signal {}", runner.pid), cause)),
    }
    let deadline = Instant::now() + GRACE;
    while Runner::of(runner.pid).is_some_and(|found| found.job == runner.job) {
        if Instant::now() > deadline {
            return Ok(false);
        }
        thread::sleep(RECHECK);
    }
    Ok(true)
}

//! Finds the other runners on this machine in the process table. Their command lines name their jobs, so this needs
//! no state folder, and never mistakes a process of another machine or of an earlier boot for one of them.

use std::fs;

use brine_wire::{JobLabel, Purpose, StartArguments};

use crate::store::OVERRIDE_VARIABLE;
use crate::thin::EXECUTABLE;

/// Describes a runner that was started for a job, and not to rejoin one.
pub struct Runner {
    pub pid: u32,
    pub job: JobLabel,
    pub takes_lock: bool,
    pub changes_host: bool,
}

impl Runner {
    pub fn of(pid: u32) -> Option<Self> {
        let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        let [program, _, arguments, ..] = line.split('\0').collect::<Vec<_>>()[..] else { return None };
        if program.rsplit('/').next() != Some(EXECUTABLE) || !shares_the_host(pid) {
            return None;
        }
        let StartArguments { job, purpose, .. } = StartArguments::from_base64(arguments).ok()?;
        let Purpose::Start { lock, recorded, .. } = purpose else { return None };
        Some(Self { pid, job, takes_lock: lock, changes_host: lock || recorded })
    }
}

/// Runners that disagree on `BRINE_STATE_DIR` act as if they were on different hosts.
fn shares_the_host(pid: u32) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let value = |variable| <[u8]>::strip_prefix(variable, OVERRIDE_VARIABLE.as_bytes())?.strip_prefix(b"=");
    let theirs = environment.split(|&byte| byte == 0).find_map(value);
    theirs == std::env::var_os(OVERRIDE_VARIABLE).as_ref().map(|own| own.as_encoded_bytes())
}

pub fn other_runners() -> impl Iterator<Item = Runner> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| pid != std::process::id()).filter_map(Runner::of)
}

/// Finds the job that holds the host lock, whichever user it runs as. A runner that waits has no exclusive flock.
pub fn lock_holder() -> Option<JobLabel> {
    let locks = fs::read_to_string("/proc/locks").ok()?;
    let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, ..] => Runner::of(pid.parse().ok()?).filter(|runner| runner.takes_lock),
        _ => None,
    };
    locks.lines().find_map(holder).map(|runner| runner.job)
}

//! The process behind a place in a line, and whether it still lives.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::clock::BOOT;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Owner {
    /// Random, and so distinct even among the queues of one process.
    pub id: u64,
    pub master: String,
    pub pid: u32,
    /// Seconds from boot to the process's start, which tell a reused PID apart.
    pub started: u64,
    pub boot: String,
    /// Containers that share a cache and a master id still have PIDs of their own.
    pub pid_namespace: String,
}

impl Owner {
    pub fn this_process(master: &str) -> io::Result<Self> {
        let pid = std::process::id();
        Ok(Self {
            id: RandomState::new().hash_one(pid),
            master: master.to_owned(),
            pid,
            started: look_up(pid).ok_or_else(|| io::Error::other("this process is not in the process table"))?.started,
            boot: BOOT.clone(),
            pid_namespace: std::fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string(),
        })
    }
}

#[derive(Clone, Copy)]
struct Process {
    started: u64,
    is_suspended: bool,
}

/// Says who has died or is suspended, looking each process up once.
pub(super) struct LivenessCheck<'a> {
    me: &'a Owner,
    processes: HashMap<u32, Option<Process>>,
}

impl<'a> LivenessCheck<'a> {
    pub fn new(me: &'a Owner) -> Self {
        Self { me, processes: HashMap::from([(me.pid, Some(Process { started: me.started, is_suspended: false }))]) }
    }

    /// Returns false for a process whose PID means nothing here.
    pub fn is_dead(&mut self, owner: &Owner) -> bool {
        if owner.master != self.me.master {
            return false;
        }
        if owner.boot != self.me.boot {
            return true;
        }
        owner.pid_namespace == self.me.pid_namespace
            && self.process(owner.pid).is_none_or(|process| process.started != owner.started)
    }

    /// Tells whether `owner` cannot use a host now: it is dead, or suspended as by Ctrl-Z.
    pub fn is_absent(&mut self, owner: &Owner) -> bool {
        self.is_dead(owner)
            || (self.can_see(owner) && self.process(owner.pid).is_some_and(|process| process.is_suspended))
    }

    /// Tells whether the PID of `owner` means anything here.
    pub fn can_see(&self, owner: &Owner) -> bool {
        owner.master == self.me.master && owner.pid_namespace == self.me.pid_namespace
    }

    fn process(&mut self, pid: u32) -> Option<Process> {
        *self.processes.entry(pid).or_insert_with(|| look_up(pid))
    }
}

pub(super) fn is_suspended(pid: u32) -> bool {
    look_up(pid).is_some_and(|process| process.is_suspended)
}

fn look_up(pid: u32) -> Option<Process> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let process = system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie)?;
    // sysinfo adds the time of boot, which moves whenever the wall clock steps.
    let started = process.start_time().saturating_sub(System::boot_time());
    Some(Process { started, is_suspended: process.status() == ProcessStatus::Stop })
}

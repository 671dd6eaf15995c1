//! The commands that are being waited for.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process_group, waitid, waitpid};

use super::Status;
use super::spawn::Launch;

static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn running() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Kills every command that is running now, each with its process group. Detached commands are left alone.
pub fn kill_all() {
    running().iter().copied().for_each(kill_group);
}

fn kill_group(leader: Pid) {
    // It fails only if the group is gone or has become another user's, and neither can be helped.
    let _ = kill_process_group(leader, Signal::KILL);
}

/// A child that is not reaped while this value lives, so its id cannot come to mean another process.
pub(super) struct Running(Pid);

impl Running {
    pub fn start(launch: Launch, stdio: [OwnedFd; 3]) -> io::Result<Self> {
        let mut running = running();
        let pid = launch.start(stdio)?;
        running.push(pid);
        Ok(Self(pid))
    }

    pub fn id(&self) -> u32 {
        Pid::as_raw(Some(self.0)).unsigned_abs()
    }

    pub fn kill(&self) {
        kill_group(self.0);
    }

    pub fn wait(&self) -> io::Result<Option<Status>> {
        self.status(WaitIdOptions::empty())
    }

    pub fn try_wait(&self) -> io::Result<Option<Status>> {
        self.status(WaitIdOptions::NOHANG)
    }

    fn status(&self, options: WaitIdOptions) -> io::Result<Option<Status>> {
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let ended = retry_on_intr(|| waitid(WaitId::Pid(self.0), options))?;
        Ok(ended
            .and_then(|end| end.exit_status().map(Status::Exited).or(end.terminating_signal().map(Status::Signalled))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        running().retain(|&pid| pid != self.0);
        let _ = waitpid(Some(self.0), WaitOptions::NOHANG);
    }
}

//! The per-host queue: jobs take turns, first come first served, across tasks and processes.
//!
//! A job [joins](Queue::join) the lines of all its hosts at once and gets a [`Ticket`] for each, which becomes a
//! [`Turn`]. Dropping either leaves the line. [`SessionCache`] keeps the lines in a folder on the master.

mod cache;
mod ticket;

use std::path::PathBuf;
use std::pin::Pin;
use std::time::SystemTime;
use std::{fmt, io, sync::Arc};

pub use cache::{SessionCache, Settings};
pub use ticket::{QueueStatus, Ticket, Turn};

pub type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

pub trait Queue: Send + Sync {
    /// Lines `job` up for each of `hosts` in one step. The tickets are in the order of the hosts.
    fn join<'a>(&'a self, job: &'a str, hosts: &'a [String]) -> Reply<'a, Vec<Ticket>>;

    /// Every host that is held, by name.
    fn list(&self) -> Reply<'_, Vec<Session>>;

    /// Takes `host` from its holder and returns who that was. The holder's job is not stopped.
    fn release<'a>(&'a self, host: &'a str) -> Reply<'a, Option<Claim>>;

    /// Waits until all that was dropped has left its line. Call it before the process exits.
    fn flush(&self) -> Reply<'_, ()>;
}

/// A host's holder, and those who wait for it in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    pub host: String,
    pub holder: Claim,
    pub waiting: Vec<Claim>,
}

/// A job's place in a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub master: String,
    pub pid: u32,
    pub job: String,
    /// When it got the host or, if it waits, when it joined.
    pub since: SystemTime,
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.since.elapsed().unwrap_or_default().as_secs();
        write!(f, "job {} (master {}, PID {}, for {seconds} s)", self.job, self.master, self.pid)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot use the session cache in {}: {cause}; check cachedir", folder.display())]
    Cache { folder: PathBuf, cause: Arc<io::Error> },
    /// From a queue that is kept in a database.
    #[error("{0}")]
    Store(String),
    #[error("the session queue was closed")]
    Closed,
}

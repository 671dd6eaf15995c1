//! The jobs that a daemon has accepted and has not finished. They outlast the daemon.

mod files;

use brine_error::Result;
use brine_value::Value;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::files::FileBacklog;
use crate::event::{Event, JobStart};
use crate::journal::{Entry, JobLog};

/// All that any daemon needs to run the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    /// Its `hosts` are the parts that get claimed.
    pub start: JobStart,
    /// Holds the master's own description of the work. It is null if the record is damaged, and `start` is then the
    /// journal's.
    pub order: Value,
}

impl Submission {
    /// Stands in for a damaged record, given the first entry of the job's journal.
    pub(crate) fn damaged(first: Entry) -> Option<Self> {
        if let Event::Started(start) = first.event { Some(Self { start, order: Value::Null }) } else { None }
    }
}

/// Some hosts of one job, which are this daemon's to run until it finishes them or dies.
pub struct ClaimedHosts {
    pub submission: Submission,
    pub hosts: Vec<String>,
    /// A daemon that is gone had claimed them. They may have begun, and may have their returns in the journal.
    pub is_adopted: bool,
    /// The job's journal, which has its `Started`. The backlog writes its `Ended`.
    pub log: Box<dyn JobLog>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submitted {
    Accepted,
    /// Nothing was stored: another job has this id.
    JidTaken,
    /// Nothing was stored: this has been submitted before.
    KeyTaken,
}

/// How long a key stays taken, at least.
pub const KEYS_KEPT: std::time::Duration = std::time::Duration::from_secs(24 * 60 * 60);

pub trait Backlog: Send + Sync {
    /// Makes this process a daemon of the store. The receiver changes whenever there may be something to claim.
    fn enlist(&self) -> Result<watch::Receiver<()>>;

    /// Takes `key`, begins the job's journal and stores its parts: all for good, or none.
    fn submit(&self, key: Option<&str>, submission: &Submission) -> Result<Submitted>;

    /// Submits a job and claims all of it for this daemon in one step. It returns `None` if the job's id is taken.
    fn submit_claimed(&self, submission: &Submission) -> Result<Option<ClaimedHosts>>;

    fn has_key(&self, key: &str) -> Result<bool>;

    /// Takes `key` alone. Of all who try, exactly one gets `true`.
    fn take_key(&self, key: &str) -> Result<bool>;

    /// The oldest parts that no living daemon has. A store with several daemons gives at most `hosts` of them, so
    /// that the others get their share.
    fn claim(&self, hosts: usize) -> Result<Vec<ClaimedHosts>>;

    /// Removes parts whose returns have been logged. The job ends with its last part. Drop the share's log first.
    fn finish(&self, start: &JobStart, hosts: &[String]) -> Result<()>;

    /// How many jobs have not ended.
    fn length(&self) -> Result<usize>;

    /// Tells whether any of `hosts` is a part of a job that has not ended.
    fn has_any_of(&self, hosts: &[String]) -> Result<bool>;

    /// Frees the keys that are older than [`KEYS_KEPT`].
    fn prune(&self) -> Result<()>;
}

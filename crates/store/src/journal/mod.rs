//! The history of jobs: each one's events, in order.

mod files;

use std::time::Duration;

use brine_error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::files::FileJournal;
use crate::event::{Event, Jid};

pub(crate) const PRUNE_EVERY: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    pub event: Event,
}

pub trait Journal: Send + Sync {
    /// `None` if the id is taken. The job counts as active until the log is dropped, or its process dies.
    fn begin(&self, jid: &Jid) -> Result<Option<Box<dyn JobLog>>>;

    /// In order.
    fn jobs(&self) -> Result<Vec<Jid>>;

    /// Up to `limit` of a job's first entries, or `None` if there is no such job.
    fn read(&self, jid: &Jid, limit: usize) -> Result<Option<Vec<Entry>>>;

    /// The `Started` of every job that has one, in the order of the ids.
    fn starts(&self) -> Result<Vec<Entry>> {
        let first = |jid: &Jid| self.read(jid, 1).map(|entries| entries?.pop()).transpose();
        self.jobs()?.iter().filter_map(first).collect()
    }

    /// A job of the backlog is active until it ends, whether or not a daemon has it.
    fn is_active(&self, jid: &Jid) -> Result<bool>;

    /// In order.
    fn active(&self) -> Result<Vec<Jid>> {
        let if_active = |jid| self.is_active(&jid).map(|is_active| is_active.then_some(jid)).transpose();
        self.jobs()?.into_iter().filter_map(if_active).collect()
    }

    /// Forgets the jobs that ended more than `age` ago.
    fn prune(&self, age: Duration) -> Result<()>;

    /// Waits until all that was appended has left this process. Call it before the process exits.
    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

pub trait JobLog: Send + Sync {
    fn append(&self, entry: &Entry) -> Result<()>;

    /// Returns once what was appended would survive a power cut.
    fn make_durable(&self) -> Result<()>;
}

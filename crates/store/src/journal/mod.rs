//! The history of jobs: each one's events, in order.

mod files;

use std::time::Duration;

use brine_functions::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::files::FileJournal;
use crate::event::{Event, Jid};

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

    fn is_active(&self, jid: &Jid) -> Result<bool>;

    /// Forgets the jobs that ended more than `age` ago.
    fn prune(&self, age: Duration) -> Result<()>;
}

pub trait JobLog: Send + Sync {
    fn append(&self, entry: &Entry) -> Result<()>;

    /// Returns once what was appended would survive a power cut.
    fn make_durable(&self) -> Result<()>;
}

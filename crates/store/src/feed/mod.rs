//! What is happening now, in every process that uses the store.

mod files;

use brine_error::Result;
use brine_value::Value;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;

pub use self::files::FileFeed;
use crate::event::Jid;
use crate::journal::Entry;

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly all news is of jobs")]
pub enum News {
    /// A job's `Started`, one of its `Returned`, or its `Ended`. Other entries are only in the journal.
    Job(Jid, Entry),
    Announced(Announcement),
}

/// An event that belongs to no job, such as a host's start. It is not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub tag: String,
    pub data: Value,
    /// The host that it is about. Only those who may call that host get to see it.
    pub host: Option<String>,
}

pub trait Feed: Send + Sync {
    /// All news from this call on, once, and each job's in order. A slow follower holds up no writer of a journal.
    fn follow(&self) -> Result<Receiver<News>>;

    fn announce(&self, announcement: &Announcement) -> Result<()>;
}

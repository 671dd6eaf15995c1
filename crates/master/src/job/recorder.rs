//! Sends a job's events to its journal, and then to whoever is watching.

use std::sync::atomic::{AtomicBool, Ordering};

use brine_functions::Result;
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;

use crate::event::Event;
use crate::journal::{Entry, JobLog};

pub struct Recorder {
    log: Box<dyn JobLog>,
    watcher: UnboundedSender<Entry>,
    has_failed: AtomicBool,
}

impl Recorder {
    pub fn new(log: Box<dyn JobLog>, watcher: UnboundedSender<Entry>) -> Self {
        Self { log, watcher, has_failed: false.into() }
    }

    /// A job that is under way goes on without its journal, and without its watcher.
    pub fn record(&self, event: Event) {
        let entry = Entry { time: Timestamp::now(), event };
        self.check(self.log.append(&entry));
        let _ = self.watcher.send(entry);
    }

    /// Whether the journal now holds every event so far, for good.
    pub fn make_durable(&self) -> bool {
        self.check(self.log.make_durable());
        !self.has_failed.load(Ordering::Relaxed)
    }

    fn check(&self, written: Result<()>) {
        if let Err(error) = written
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            tracing::warn!("{error}");
        }
    }
}

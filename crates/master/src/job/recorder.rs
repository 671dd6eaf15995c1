//! Sends a job's events to its journal, without their secrets, and then whole to whoever is watching.

use std::sync::atomic::{AtomicBool, Ordering};

use brine_functions::Result;
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;

use brine_store::event::Event;
use brine_store::journal::{Entry, JobLog};

pub struct Recorder {
    /// `None` for a job that is not worth remembering, such as a probe.
    log: Option<Box<dyn JobLog>>,
    watcher: UnboundedSender<Entry>,
    has_failed: AtomicBool,
}

impl Recorder {
    pub fn new(log: Option<Box<dyn JobLog>>, watcher: UnboundedSender<Entry>) -> Self {
        Self { log, watcher, has_failed: false.into() }
    }

    /// A job that is under way goes on without its journal, and without its watcher.
    pub fn record(&self, event: Event) {
        let entry = Entry { time: Timestamp::now(), event };
        if !entry.event.is_fleeting() {
            self.check(|log| {
                log.append(&Entry { time: entry.time, event: crate::masking::masked(&entry.event).into_owned() })
            });
        }
        let _ = self.watcher.send(entry);
    }

    /// Tells whether the journal now holds every event so far, for good. After a full disk, a later call can succeed.
    pub fn make_durable(&self) -> bool {
        let made = self.log.as_deref().map_or(Ok(()), JobLog::make_durable);
        made.inspect_err(|error| tracing::debug!("{error}")).is_ok() && !self.has_failed.load(Ordering::Relaxed)
    }

    fn check(&self, write: impl FnOnce(&dyn JobLog) -> Result<()>) {
        if let Some(Err(error)) = self.log.as_deref().map(write)
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            tracing::warn!("{error}");
        }
    }
}

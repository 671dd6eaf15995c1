//! Counts the open connections against `max_connections`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone, Default)]
pub struct Places(Arc<AtomicUsize>);

/// Holds one of `max_connections`. A WebSocket keeps it after HTTP is done with the connection.
#[derive(Clone)]
pub struct Place {
    _counted: Arc<Counted>,
}

struct Counted(Places);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Places {
    pub fn take(&self, limit: usize) -> Option<Place> {
        let (before, counted) = (self.0.fetch_add(1, Ordering::Relaxed), Counted(self.clone()));
        (before < limit).then(|| Place { _counted: counted.into() })
    }

    pub fn taken(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

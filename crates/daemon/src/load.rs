//! Judges from a job's events how many of its hosts keep the daemon busy.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use brine_store::event::Event;
use tokio::time::Instant;

/// A host that has said nothing for this long after its login began is only waited for.
const SILENT_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub busy: usize,
    pub silent: usize,
}

impl Load {
    /// Changes this total by the difference between a job's load `before` and `now`.
    pub fn adjust(&mut self, before: Self, now: Self) {
        *self = Self { busy: self.busy + now.busy - before.busy, silent: self.silent + now.silent - before.silent };
    }
}

/// Sorts the claimed hosts of one job by how far each has got. One that waits for another job is in none of the sets.
pub struct Activity {
    claimed: Instant,
    unbegun: HashSet<String>,
    connecting: HashMap<String, Instant>,
    working: HashSet<String>,
}

impl Activity {
    pub fn new(hosts: &[String], now: Instant) -> Self {
        Self {
            claimed: now,
            unbegun: hosts.iter().cloned().collect(),
            connecting: HashMap::new(),
            working: HashSet::new(),
        }
    }

    pub fn note(&mut self, event: &Event, now: Instant) {
        match event {
            // A lost connection is told in a notice.
            Event::Began { host } | Event::Notice { host, .. } => {
                self.forget(host);
                self.connecting.insert(host.clone(), now);
            }
            Event::Reached { host, .. } | Event::Delivery { host, .. } | Event::StateStarted { host, .. } => {
                self.forget(host);
                self.working.insert(host.clone());
            }
            Event::Waiting { host, .. } => self.forget(host),
            Event::Returned(returned) => self.forget(&returned.host),
            _ => {}
        }
    }

    fn forget(&mut self, host: &str) {
        self.unbegun.remove(host);
        self.connecting.remove(host);
        self.working.remove(host);
    }

    /// Tells whether the load can change with time alone.
    pub fn is_timed(&self) -> bool {
        !self.unbegun.is_empty() || !self.connecting.is_empty()
    }

    pub fn load(&self, now: Instant) -> Load {
        let silent = self.connecting.values().filter(|&&since| now - since >= SILENT_AFTER).count();
        let active = self.working.len() + self.connecting.len() - silent;
        // Hosts that have not begun count only while the job is getting on, or a stalled job would hold up the others.
        let is_moving = now - self.claimed < SILENT_AFTER || (silent == 0 && !self.working.is_empty());
        Load { busy: active + if is_moving { self.unbegun.len() } else { 0 }, silent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_hosts_that_answer_keep_the_daemon_busy() {
        let start = Instant::now();
        let (mut activity, later) =
            (Activity::new(&["a", "b", "c", "d"].map(String::from), start), start + SILENT_AFTER);
        assert_eq!(activity.load(start), Load { busy: 4, silent: 0 });
        assert_eq!(activity.load(later), Load::default());
        ["a", "b"].into_iter().for_each(|host| activity.note(&Event::Began { host: host.into() }, start));
        activity.note(&Event::StateStarted { host: "a".into(), tag: String::new() }, start);
        assert_eq!(activity.load(later), Load { busy: 1, silent: 1 });
        activity.note(&Event::Waiting { host: "b".into(), holder: None }, later);
        assert_eq!(activity.load(later), Load { busy: 3, silent: 0 });
    }
}

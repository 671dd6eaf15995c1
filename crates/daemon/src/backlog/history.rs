//! Reads from a job's journal what the daemons that had it before did.

use std::collections::{HashMap, HashSet};

use brine_master::Deliveries;
use brine_store::event::{Event, Payload};

#[derive(Default)]
pub struct History {
    pub deliveries: Deliveries,
    pub returned: HashSet<String>,
    /// These hosts may have the job itself, so they have to be asked what became of it.
    pub sent: HashSet<String>,
    /// A daemon has begun or adopted the job.
    pub was_claimed: bool,
    /// The job was being compiled for these hosts when the journal ended.
    compiling: HashSet<String>,
    /// For each host, this many earlier daemons ended while they compiled the job.
    deaths: HashMap<String, usize>,
}

impl History {
    pub fn of(events: impl IntoIterator<Item = Event>) -> Self {
        let mut history = Self::default();
        events.into_iter().for_each(|event| history.note(event));
        history
    }

    fn note(&mut self, event: Event) {
        self.deliveries.note(&event);
        match event {
            Event::Reached { host, journals_delivery: true, .. } => drop(self.compiling.insert(host)),
            Event::Reached { host, .. } | Event::Delivery { host, payload: Payload::Work { .. }, .. } => {
                self.compiling.remove(&host);
                self.deaths.remove(&host);
                self.sent.insert(host);
            }
            Event::Returned(returned) => {
                self.compiling.remove(&returned.host);
                self.returned.insert(returned.host);
            }
            Event::Claimed { hosts } => {
                self.was_claimed = true;
                for host in hosts.into_iter().filter(|host| self.compiling.remove(host)) {
                    *self.deaths.entry(host).or_default() += 1;
                }
            }
            _ => {}
        }
    }

    /// Counts the daemons that ended while they compiled this job, for the host where that happened most often.
    pub fn deaths(&self) -> usize {
        let count = |host: &String| self.deaths.get(host).unwrap_or(&0) + usize::from(self.compiling.contains(host));
        self.deaths.keys().chain(&self.compiling).map(count).max().unwrap_or(0)
    }
}

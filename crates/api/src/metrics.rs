//! Counts for Prometheus. No label holds a name or any other text of a caller's, since anyone may read them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Requests,
    Logins,
    Returns,
    HostStarts,
    StartupStates,
    Reactions,
    Reloads,
}

/// Each counter with its name, its help, its label, and the label's values that are there from the start.
const COUNTERS: &[(Counter, &str, &str, &str, &[&str])] = &[
    (Counter::Requests, "http_requests", "HTTP requests answered.", "status", &["200"]),
    (Counter::Logins, "logins", "Passwords checked.", "result", &["accepted", "refused"]),
    (Counter::Returns, "job_returns", "Returns of all jobs in the store.", "result", &["succeeded", "failed"]),
    (Counter::HostStarts, "host_starts", "Hosts seen to start.", "kind", &["first", "reboot"]),
    (Counter::StartupStates, "startup_states", "Runs of startup_states.", "result", &["succeeded", "failed"]),
    (Counter::Reactions, "reactions", "Reactions rendered.", "result", &["started", "failed", "looped"]),
    (Counter::Reloads, "reloads", "Reloads of the config.", "result", &["done", "failed"]),
];

pub struct Metrics(Mutex<BTreeMap<(Counter, String), u64>>);

impl Default for Metrics {
    fn default() -> Self {
        let zeros = COUNTERS
            .iter()
            .flat_map(|&(counter, .., labels)| labels.iter().map(move |&label| ((counter, label.into()), 0)));
        Self(Mutex::new(zeros.collect()))
    }
}

impl Metrics {
    pub fn count(&self, counter: Counter, label: &str) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((counter, label.into())).or_default() += 1;
    }

    pub fn count_outcome(&self, counter: Counter, failed: bool) {
        self.count(counter, if failed { "failed" } else { "succeeded" });
    }

    /// Each of `gauges` is a name, its help and its value.
    pub fn render(&self, gauges: &[(&str, &str, usize)]) -> String {
        let (counts, mut text) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), String::new());
        for &(counter, name, help, label, _) in COUNTERS {
            let _ = writeln!(text, "# HELP brine_{name}_total {help}\n# TYPE brine_{name}_total counter");
            for ((_, value), count) in counts.iter().filter(|((counted, _), _)| *counted == counter) {
                let _ = writeln!(text, "brine_{name}_total{{{label}=\"{value}\"}} {count}");
            }
        }
        for (name, help, value) in gauges {
            let _ = writeln!(text, "# HELP brine_{name} {help}\n# TYPE brine_{name} gauge\nbrine_{name} {value}");
        }
        text
    }
}

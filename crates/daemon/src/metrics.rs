//! Counts for Prometheus. No label holds a name or any other text of a caller's, since anyone may read them.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

/// Counts by the value of one label. Its clones share the counts.
#[derive(Clone)]
pub struct Counts {
    label: &'static str,
    family: Family<[(&'static str, String); 1], Counter>,
}

impl Counts {
    /// Starts each of `values` at zero, so that its first count shows as a rise.
    pub fn new(label: &'static str, values: &[&str]) -> Self {
        let family = Family::default();
        values.iter().for_each(|&value| drop(family.get_or_create(&[(label, value.to_owned())])));
        Self { label, family }
    }

    pub fn count(&self, value: &str) {
        self.family.get_or_create(&[(self.label, value.to_owned())]).inc();
    }

    pub fn count_outcome(&self, failed: bool) {
        self.count(if failed { "failed" } else { "succeeded" });
    }

    pub fn register(&self, registry: &mut Registry, name: &str, help: &str) {
        registry.register(name, help, self.family.clone());
    }
}

#[derive(Clone)]
pub struct Metrics {
    pub returns: Counts,
    pub host_starts: Counts,
    pub startup_states: Counts,
    pub reactions: Counts,
    pub reloads: Counts,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            returns: Counts::new("result", &["succeeded", "failed"]),
            host_starts: Counts::new("kind", &["first", "reboot"]),
            startup_states: Counts::new("result", &["succeeded", "failed"]),
            reactions: Counts::new("result", &["started", "failed", "looped"]),
            reloads: Counts::new("result", &["done", "failed"]),
        }
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        self.returns.register(registry, "job_returns", "Returns of all jobs in the store");
        self.host_starts.register(registry, "host_starts", "Hosts seen to start");
        self.startup_states.register(registry, "startup_states", "Runs of startup_states");
        self.reactions.register(registry, "reactions", "Reactions rendered");
        self.reloads.register(registry, "reloads", "Reloads of the config");
    }
}

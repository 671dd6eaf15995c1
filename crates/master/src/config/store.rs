//! `store` and the keys beside it. Its URL may hold a password.

use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Fault, Source};
use brine_store::postgres::Settings;

use super::Config;

/// With less, an ordinary pause would look like a death.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

impl Config {
    /// `None` for the embedded store.
    pub(crate) fn database(&self, queue: &brine_session::Settings) -> Result<Option<Settings>, Fault> {
        let Some(url) = self.settings.values().get("store").filter(|url| !url.is_null()) else { return Ok(None) };
        let address = url.as_str().unwrap_or_default().parse().map_err(|cause| self.settings.fault("store", cause))?;
        let usual = Settings::new(address, &self.data_dir(), queue.clone());
        let lease = self.seconds("store_lease")?.unwrap_or(usual.lease);
        if lease < SHORTEST_LEASE {
            return Err(self.settings.fault("store_lease", "must be at least 1"));
        }
        Ok(Some(Settings { lease, patience: self.seconds("store_timeout")?.unwrap_or(usual.patience), ..usual }))
    }
}

/// A config file as a fault may quote it.
pub(super) fn without_url(source: &Source) -> Arc<Source> {
    let cut = |line: &str| {
        let end_of = |mark: &str| Some(line.find(mark)? + mark.len());
        let end = ["store: ", "postgres://", "postgresql://"].into_iter().filter_map(end_of).min();
        end.map_or_else(|| format!("{line}\n"), |end| format!("{}...\n", &line[..end]))
    };
    Source { name: source.name.clone(), text: source.text.lines().map(cut).collect() }.into()
}

//! Reads `store` and the keys beside it.

use std::time::Duration;

use brine_functions::Fault;
use brine_site::config::Config;
use brine_store::postgres::Settings;

/// With less, an ordinary pause would look like a death.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

/// `None` for the embedded store.
pub fn settings(config: &Config, queue: &brine_session::Settings) -> Result<Option<Settings>, Fault> {
    let Some(url) = &config.keys.store else { return Ok(None) };
    let address = url.parse().map_err(|cause| config.settings.fault("store", cause))?;
    let usual = Settings::new(address, &config.data_dir(), queue.clone());
    let lease = config.keys.store_lease.0;
    if lease < SHORTEST_LEASE {
        return Err(config.settings.fault("store_lease", "must be at least 1"));
    }
    Ok(Some(Settings { lease, patience: config.keys.store_timeout.0, ..usual }))
}

//! Reads `store` and the keys beside it.

use std::time::Duration;

use brine_functions::Fault;
use brine_site::config::Config;
use brine_store::postgres::Settings;

/// With less, an ordinary pause would look like a death.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

/// `None` for the embedded store.
pub fn settings(config: &Config, queue: &brine_session::Settings) -> Result<Option<Settings>, Fault> {
    let Some(url) = config.settings.values().get("store").filter(|url| !url.is_null()) else { return Ok(None) };
    let address = url.as_str().unwrap_or_default().parse().map_err(|cause| config.settings.fault("store", cause))?;
    let usual = Settings::new(address, &config.data_dir(), queue.clone());
    let lease = config.seconds("store_lease")?.unwrap_or(usual.lease);
    if lease < SHORTEST_LEASE {
        return Err(config.settings.fault("store_lease", "must be at least 1"));
    }
    Ok(Some(Settings { lease, patience: config.seconds("store_timeout")?.unwrap_or(usual.patience), ..usual }))
}

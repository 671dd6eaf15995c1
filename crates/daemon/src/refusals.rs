//! Remembers the hosts that have refused a presence probe, so that the probes lock no account and get no address banned.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use brine_roster::Host;
use parking_lot::Mutex;

/// A key may be deployed, or a host key recorded, with no change to the roster. No ban counts tries this far apart.
const BETWEEN_TRIES_OF_A_KEY: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct Refusals(Mutex<HashMap<String, Refusal>>);

struct Refusal {
    entry: Host,
    /// It is `None` for a host with a password, since some accounts lock after so many failures in any length of time.
    next_try: Option<Instant>,
}

impl Refusals {
    pub fn record(&self, entry: Host, has_password: bool, cause: &str) {
        let next_try = (!has_password).then(|| Instant::now() + BETWEEN_TRIES_OF_A_KEY);
        let until = if has_password { "" } else { " for 15 minutes, or" };
        tracing::warn!(
            "{}: it is not probed{until} until its roster entry changes or the daemon is reloaded: {cause}",
            entry.id
        );
        self.0.lock().insert(entry.id.clone(), Refusal { entry, next_try });
    }

    pub fn stands_against(&self, host: &Host) -> bool {
        let stands = |it: &Refusal| it.entry == *host && it.next_try.is_none_or(|next_try| Instant::now() < next_try);
        self.0.lock().get(&host.id).is_some_and(stands)
    }

    pub fn forget(&self) {
        self.0.lock().clear();
    }
}

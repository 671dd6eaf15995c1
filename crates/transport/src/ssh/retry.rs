//! Says when to try a login again. Both clients follow it.

use std::time::Duration;

use super::options::SshOptions;
use crate::Error;

/// A busy sshd drops new connections (`MaxStartups`). These are the mean pauses before trying again, in milliseconds.
const PAUSES_AFTER_A_DROP: [u64; 8] = [50, 100, 200, 400, 600, 900, 1300, 2000];

pub(super) struct Retries {
    drops: usize,
    connections_left: u32,
}

impl Retries {
    pub fn new(options: &SshOptions) -> Self {
        Self { drops: 0, connections_left: options.connection_attempts.saturating_sub(1) }
    }

    /// Returns how long to wait before the next try, or `None` if `error` stands.
    pub fn pause_after(&mut self, error: &Error) -> Option<Duration> {
        match error {
            Error::Dropped { .. } => {
                let mean = PAUSES_AFTER_A_DROP.get(self.drops)?;
                self.drops += 1;
                // At random, or those who were dropped together would come back together.
                Some(Duration::from_millis(mean / 2 + getrandom::u64().unwrap_or_default() % mean))
            }
            Error::Refused { .. } | Error::Connect { .. } => {
                self.connections_left = self.connections_left.checked_sub(1)?;
                Some(Duration::from_secs(1))
            }
            _ => None,
        }
    }
}

/// Tells whether a host's words are those with which `pam_nologin` turns everyone away for a while.
pub(super) fn is_passing_notice(said: &str) -> bool {
    said.contains("System is booting up") || said.contains("System is going down")
}

/// Tells whether a host that hung up has said that it will do so every time.
pub(super) fn is_lasting_notice(said: &str) -> bool {
    said.contains("account has expired")
}

/// Tells whether a ProxyCommand's last words are those of an `ssh` that its own host has refused.
pub(super) fn is_refusal_by_ssh(said: &str) -> bool {
    ["Permission denied (", "Too many authentication failures", "Host key verification failed"]
        .iter()
        .any(|words| said.contains(words))
}

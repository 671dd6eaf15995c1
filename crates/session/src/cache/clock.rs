//! Timestamps whose age survives a step of the wall clock.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Names this machine's current boot, or is empty where the system does not say.
pub(super) static BOOT: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned());

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub wall: SystemTime,
    /// The monotonic clock, which all processes of one boot share.
    pub uptime: Duration,
    pub boot: String,
}

impl Stamp {
    pub fn now() -> Self {
        let uptime = clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default();
        Self { wall: SystemTime::now().max(SystemTime::UNIX_EPOCH), uptime, boot: BOOT.clone() }
    }

    /// `None` if `earlier` lies in the future.
    pub fn since(&self, earlier: &Self) -> Option<Duration> {
        if self.boot == earlier.boot {
            self.uptime.checked_sub(earlier.uptime)
        } else {
            self.wall.duration_since(earlier.wall).ok()
        }
    }
}

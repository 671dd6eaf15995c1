//! All that the config says to the daemon, checked at once. A reload replaces it whole.

use std::sync::Arc;
use std::time::Duration;

use brine_functions::Fault;
use brine_master::{Master, Program};
use brine_site::config::Config;
use tokio::sync::watch;

use crate::reactions::ReactorMap;
use crate::startup_request;

/// Only a restart can change these keys.
const FIXED: [&str; 4] = ["store", "cachedir", "root_dir", "id"];

/// Gives the setup that is in force, and tells of each reload.
pub type Setups = watch::Receiver<Arc<Setup>>;

pub struct Setup {
    pub master: Arc<Master>,
    pub(crate) reactor: ReactorMap,
    pub(crate) presence_interval: Option<Duration>,
    pub(crate) idle_timeout: Duration,
    pub(crate) drain_timeout: Duration,
}

impl Setup {
    /// This blocks. On a reload, `earlier` is the setup that is to be replaced.
    pub fn new(program: Program, config: Config, earlier: Option<&Self>) -> Result<Self, Fault> {
        let settings = &config.settings;
        if let Some(earlier) = earlier {
            let before = earlier.master.config().settings.values();
            if let Some(key) = FIXED.into_iter().find(|&key| before.get(key) != settings.values().get(key)) {
                return Err(settings.fault(key, "this changes only with a restart"));
            }
        }
        startup_request::check(&config)?;
        Ok(Self {
            reactor: ReactorMap::read(&config)?,
            presence_interval: config.keys.presence_interval.map(|seconds| seconds.0),
            idle_timeout: config.keys.ssh_idle_timeout.0,
            drain_timeout: config.keys.drain_timeout.0,
            master: Master::serving(program, config, earlier.map(|earlier| &*earlier.master))?,
        })
    }
}

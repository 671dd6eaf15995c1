//! The machine's own settings: how each is read and changed. States and execution functions both build on these.

pub mod crontab;
pub mod file;
pub mod fstab;
pub mod hosts;
pub mod ini;
pub mod iptables;
pub mod kmod;
pub mod locale;
pub mod mounts;
pub mod sysctl;
pub mod timezone;

use std::path::Path;

use brine_functions::{Context, Result};
use brine_value::Value;

use crate::process::Command;

/// Something to do to the machine, worked out but not yet done.
pub trait Effect {
    fn perform(self) -> Result<()>;
}

impl Effect for Command {
    fn perform(self) -> Result<()> {
        self.read().map(drop)
    }
}

impl<E: Effect> Effect for Option<E> {
    fn perform(self) -> Result<()> {
        self.map_or(Ok(()), E::perform)
    }
}

impl<E: Effect> Effect for Vec<E> {
    fn perform(self) -> Result<()> {
        self.into_iter().try_for_each(E::perform)
    }
}

impl<First: Effect, Second: Effect> Effect for (First, Second) {
    fn perform(self) -> Result<()> {
        self.0.perform().and_then(|()| self.1.perform())
    }
}

pub fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

fn os_family(context: &Context) -> &str {
    context.grains.get("os_family").and_then(Value::as_str).unwrap_or_default()
}

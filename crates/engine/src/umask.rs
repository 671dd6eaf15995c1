//! `umask`. The mask belongs to the whole process, so a step that sets it runs while no other does.

use std::sync::{PoisonError, RwLock};

use brine_functions::{Result, fail};
use brine_value::Value;
use rustix::fs::Mode;
use rustix::process::umask;

/// One for each run: a run nested in a step must not wait for that step.
#[derive(Default)]
pub struct Umask(RwLock<()>);

impl Umask {
    pub fn apply<T>(&self, mask: Option<&Value>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(mask) = mask else {
            let _shared = self.0.read().unwrap_or_else(PoisonError::into_inner);
            return work();
        };
        let bits = parse(mask)?;
        let _alone = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let _restore = Restore(umask(Mode::from_raw_mode(bits)));
        work()
    }
}

pub fn parse(mask: &Value) -> Result<u32> {
    let Ok(bits @ ..=0o777) = u32::from_str_radix(&mask.to_string(), 8) else { fail!("Invalid umask: {mask}") };
    Ok(bits)
}

struct Restore(Mode);

impl Drop for Restore {
    fn drop(&mut self) {
        umask(self.0);
    }
}

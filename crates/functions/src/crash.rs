//! Turns a panic in a state or a function into its failure, so that the job goes on and its record stays whole.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, and returns an error with `name` and the place in brine's source if it panics. The panic's message is
/// shown nowhere, since it could hold a secret. Panics elsewhere still reach the hook that the program had set.
pub fn contain_panic<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let other = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if IS_CONTAINED.get() => PLACE.set(place.to_string()),
            _ => other(info),
        }));
    });
    let was_contained = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    outcome.unwrap_or_else(|_| Err(Error::new(format!("{name} crashed at {}, which is a bug in brine", PLACE.take()))))
}

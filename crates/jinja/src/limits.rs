//! What one rendering may use. Each limit is far above real use, and passing it is an ordinary error.
//!
//! The counters belong to the thread, so they also cover a template that renders another through a function.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::error::bail;
use crate::{Object, Result};

/// The stack that a thread needs to parse and render within these limits, in a debug build too.
pub const STACK_SIZE: usize = 8 << 20;
/// How deeply tags, brackets and operators may nest in one file.
pub const MAX_NESTING: usize = 100;
/// How deeply macro calls, imports and includes may nest.
pub const MAX_CALL_DEPTH: usize = 250;
/// How deeply tags and expressions may nest, summed over all the calls in progress.
const MAX_EVALUATION_DEPTH: usize = 1500;
/// The longest `range()`, as in Jinja's sandbox.
pub const MAX_RANGE: usize = 100_000;
/// The most items in one collection, nested ones included when it is compared or serialized.
pub const MAX_ITEMS: usize = 4_000_000;
/// The most bytes in one string, or in the rendered text.
pub const MAX_TEXT: usize = 64 << 20;
/// The most bytes that all live values may hold together.
pub const MAX_MEMORY: usize = 512 << 20;
/// The most loop iterations, macro calls and includes.
pub const MAX_STEPS: usize = 20_000_000;
/// The most processor time. Waiting for a host or a command does not count.
pub const MAX_TIME: Duration = Duration::from_secs(20);
/// The clock is read once for this many expressions.
const BETWEEN_CLOCK_READINGS: u32 = 32;

thread_local! {
    static CLOCK: Cell<Option<Clock>> = const { Cell::new(None) };
    static EVALUATIONS: Cell<u32> = const { Cell::new(0) };
    static MEMORY: Cell<usize> = const { Cell::new(0) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static CALL_DEPTH: Cell<usize> = const { Cell::new(0) };
    static EVALUATION_DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn charge(bytes: usize) {
    MEMORY.set(MEMORY.get().saturating_add(bytes));
}

pub(crate) fn release(bytes: usize) {
    MEMORY.set(MEMORY.get().saturating_sub(bytes));
}

pub(crate) fn check_memory() -> Result<()> {
    if MEMORY.get() > MAX_MEMORY {
        bail!("the template's values take more than the limit of {} MB", MAX_MEMORY >> 20);
    }
    Ok(())
}

/// To be called before a string of `bytes` is built.
pub(crate) fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        bail!("the text would be longer than the limit of {} MB", MAX_TEXT >> 20);
    }
    Ok(())
}

/// To be called before a collection of `count` items is built.
pub(crate) fn check_items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        bail!("the collection would hold more than the limit of {MAX_ITEMS} items");
    }
    check_memory()
}

/// Collects items whose number is not known ahead.
pub(crate) fn collect<T: Into<Object>>(items: impl IntoIterator<Item = T>) -> Result<Vec<Object>> {
    let checked = |(count, item): (usize, T)| check_items(count).map(|()| item.into());
    items.into_iter().enumerate().map(checked).collect()
}

pub(crate) fn step() -> Result<()> {
    STEPS.set(STEPS.get() + 1);
    if STEPS.get() > MAX_STEPS {
        bail!("the template runs more than the limit of {MAX_STEPS} loop iterations and calls");
    }
    Ok(())
}

/// Times a rendering. The thread's processor time costs a system call, so it is read only when it can have run out.
#[derive(Clone, Copy)]
struct Clock {
    next_reading: Instant,
    ends_at: Duration,
}

impl Clock {
    fn start(allowed: Duration) {
        CLOCK.set(Some(Self { next_reading: Instant::now() + allowed, ends_at: processor_time() + allowed }));
    }

    fn check() -> Result<()> {
        let Some(clock) = CLOCK.get().filter(|clock| Instant::now() >= clock.next_reading) else { return Ok(()) };
        let Some(left) = clock.ends_at.checked_sub(processor_time()) else {
            bail!("the template takes more than the limit of {} seconds of processor time", MAX_TIME.as_secs());
        };
        CLOCK.set(Some(Self { next_reading: Instant::now() + left, ..clock }));
        Ok(())
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// One level of recursion, held for as long as it lasts.
pub(crate) struct Level(&'static std::thread::LocalKey<Cell<usize>>);

impl Level {
    /// A macro call or a file. The outermost one starts the counters afresh.
    pub(crate) fn of_call() -> Result<Self> {
        match CALL_DEPTH.get() {
            0 => {
                [&MEMORY, &STEPS].into_iter().for_each(|counter| counter.set(0));
                Clock::start(MAX_TIME);
            }
            MAX_CALL_DEPTH.. => bail!("macros and imports nest deeper than the limit of {MAX_CALL_DEPTH}"),
            _ => step()?,
        }
        CALL_DEPTH.set(CALL_DEPTH.get() + 1);
        Ok(Self(&CALL_DEPTH))
    }

    /// A tag or an expression.
    pub(crate) fn of_evaluation() -> Result<Self> {
        if EVALUATION_DEPTH.get() >= MAX_EVALUATION_DEPTH {
            bail!("tags and calls nest deeper than the limit of {MAX_EVALUATION_DEPTH}");
        }
        check_memory()?;
        EVALUATIONS.set(EVALUATIONS.get().wrapping_add(1));
        if EVALUATIONS.get().is_multiple_of(BETWEEN_CLOCK_READINGS) {
            Clock::check()?;
        }
        EVALUATION_DEPTH.set(EVALUATION_DEPTH.get() + 1);
        Ok(Self(&EVALUATION_DEPTH))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

/// Bounds a walk over live data, which may contain itself or share parts many times over.
#[derive(Default)]
pub(crate) struct Walk {
    depth: usize,
    items: usize,
    bytes: usize,
}

impl Walk {
    /// Visits a collection of `count` items.
    pub(crate) fn descend<T>(&mut self, count: usize, visit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= brine_value::MAX_DEPTH {
            bail!("the data contains itself, or nests deeper than the limit of {}", brine_value::MAX_DEPTH);
        }
        self.items += count;
        check_items(self.items)?;
        self.depth += 1;
        let result = visit(self);
        self.depth -= 1;
        result
    }

    /// Counts text that the walk copies.
    pub(crate) fn copy(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        check_text(self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processor_time_runs_out_and_waiting_does_not_count() {
        let _rendering = Level::of_call().unwrap();
        Clock::start(Duration::from_millis(50));
        std::thread::sleep(Duration::from_millis(60));
        assert!(Clock::check().is_ok());
        let error = std::iter::repeat_with(|| Level::of_evaluation().err()).flatten().next().unwrap();
        assert!(error.message().contains("seconds of processor time"));
    }

    #[test]
    fn steps_run_out_and_start_afresh_with_the_next_rendering() {
        let rendering = Level::of_call().unwrap();
        assert_eq!((0..).position(|_| step().is_err()), Some(MAX_STEPS));
        drop(rendering);
        assert!(Level::of_call().and_then(|_rendering| step()).is_ok());
    }
}

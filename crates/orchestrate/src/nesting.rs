//! Limits on the functions that an orchestration starts on the master, so that one which calls itself ends soon.

use brine_functions::{Args, Error, Result};
use brine_value::Value;
use parking_lot::Mutex;

const MAX_DEPTH: usize = 16;
/// Each function that runs beside others has a thread.
pub const MAX_AT_ONCE: usize = 256;
/// Only the functions that get a journal count against this.
const MAX_IN_ALL: usize = 5_000;
/// Calls that an orchestration makes of itself multiply, so they have lower limits.
const MAX_RECURSIVE_AT_ONCE: usize = 16;
const MAX_RECURSIVE_IN_ALL: usize = 256;

/// Lists a call and the calls that led to it, outermost first, each by its function and the SLS files that it names.
#[derive(Clone, Default)]
pub struct Lineage(Vec<(String, Option<Value>)>);

impl Lineage {
    pub fn then(mut self, function: &str, args: &Args) -> Self {
        self.0.push((function.to_owned(), args.positional.first().or(args.named.get("mods")).cloned()));
        self
    }

    pub fn is_nested(&self) -> bool {
        self.0.len() > 1
    }

    fn is_recursive(&self) -> bool {
        self.0.split_last().is_some_and(|(own, earlier)| earlier.contains(own))
    }
}

#[derive(Default)]
pub struct Nesting(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    running: usize,
    started: usize,
    recursive_running: usize,
    recursive_started: usize,
    /// Once a limit is passed, every later call is refused too. Otherwise each level would try its next step.
    refusal: Option<Error>,
}

/// Counts a call as running until it is dropped.
pub struct Place<'a> {
    nesting: &'a Nesting,
    is_recursive: bool,
}

impl Nesting {
    pub fn admit(&self, lineage: &Lineage, is_journaled: bool) -> Result<Place<'_>> {
        let (mut counts, is_recursive) = (self.0.lock(), lineage.is_recursive());
        let limits = [
            (lineage.0.len() > MAX_DEPTH, "runners may start runners only", MAX_DEPTH, "deep"),
            (counts.running > MAX_AT_ONCE, "an orchestration may run only", MAX_AT_ONCE, "runners at once"),
            (counts.started > MAX_IN_ALL, "an orchestration may start only", MAX_IN_ALL, "runners"),
            (
                is_recursive && counts.recursive_running >= MAX_RECURSIVE_AT_ONCE,
                "an orchestration may run only",
                MAX_RECURSIVE_AT_ONCE,
                "copies of itself at once",
            ),
            (
                is_recursive && counts.recursive_started >= MAX_RECURSIVE_IN_ALL,
                "an orchestration may start only",
                MAX_RECURSIVE_IN_ALL,
                "copies of itself",
            ),
        ];
        if let Some((_, rule, limit, unit)) = limits.into_iter().find(|limit| limit.0) {
            counts
                .refusal
                .get_or_insert(Error::new(format!("{rule} {limit} {unit}: does an orchestration call itself?")));
        }
        if let Some(refusal) = &counts.refusal {
            return Err(refusal.clone());
        }
        counts.running += 1;
        counts.started += usize::from(is_journaled);
        counts.recursive_running += usize::from(is_recursive);
        counts.recursive_started += usize::from(is_recursive);
        Ok(Place { nesting: self, is_recursive })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut counts = self.nesting.0.lock();
        counts.running -= 1;
        counts.recursive_running -= usize::from(self.is_recursive);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many calls ran, where each makes `fan_out` more until `depth` is reached.
    fn calls(nesting: &Nesting, lineage: Lineage, name: fn(usize) -> String, fan_out: usize, depth: usize) -> usize {
        let level = lineage.0.len();
        let lineage = lineage.then("state.orchestrate", &Args::positional([name(level)]));
        let Ok(_place) = nesting.admit(&lineage, true) else { return 0 };
        let inner = (0..fan_out).filter(|_| level + 1 < depth);
        1 + inner.map(|_| calls(nesting, lineage.clone(), name, fan_out, depth)).sum::<usize>()
    }

    #[test]
    fn calls_that_multiply_end_soon_and_wide_orchestrations_run() {
        let count = |name, fan_out, depth| calls(&Nesting::default(), Lineage::default(), name, fan_out, depth);
        assert_eq!(count(|_| "same".into(), 2, usize::MAX), MAX_DEPTH);
        assert_eq!(count(|_| "same".into(), 10, 10), 1 + MAX_RECURSIVE_IN_ALL);
        assert_eq!(count(|level| level.to_string(), 10, 10), 1 + MAX_IN_ALL);
        assert_eq!(count(|level| level.to_string(), 60, 3), 1 + 60 + 3600);
    }
}

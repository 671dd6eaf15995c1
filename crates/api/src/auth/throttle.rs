//! Slows the guessing of passwords. The wait comes before the check, so sending many guesses at once gains nothing.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::problem::Problem;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// An attempt that has not had its turn by then is refused.
const PATIENCE: Duration = Duration::from_secs(10);
const FORGET_AFTER: Duration = Duration::from_secs(5 * 60);
/// Many users may share a proxy's address, so it takes this many failures to slow them all.
const FREE_FOR_AN_ADDRESS: u32 = 20;
/// A good hash is slow on purpose, and jobs need the processors too.
const CHECKS_AT_ONCE: usize = 4;
const MOST_REMEMBERED: usize = 10_000;

/// An address, alone or with a user.
type Source = (IpAddr, Option<String>);

pub struct Throttle {
    checks: Semaphore,
    failures: Mutex<HashMap<Source, Failures>>,
}

struct Failures {
    count: u32,
    not_before: Instant,
}

pub struct Attempt<'a> {
    throttle: &'a Throttle,
    sources: [Source; 2],
    _check: SemaphorePermit<'a>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { checks: Semaphore::new(CHECKS_AT_ONCE), failures: Mutex::default() }
    }
}

impl Throttle {
    pub async fn admit(&self, address: IpAddr, user: &str) -> Result<Attempt<'_>, Problem> {
        let (sources, deadline) = ([(address, Some(user.to_owned())), (address, None)], Instant::now() + PATIENCE);
        loop {
            let check = timeout_at(deadline, self.checks.acquire()).await.ok().and_then(Result::ok);
            let check = check.ok_or_else(|| Problem::unavailable("too many logins at once"))?;
            let not_before =
                sources.iter().filter_map(|source| Some(self.failures.lock().get(source)?.not_before)).max();
            match not_before.filter(|&time| time > Instant::now()) {
                None => return Ok(Attempt { throttle: self, sources, _check: check }),
                Some(time) if time > deadline => return Err(Problem::too_often("too many failed logins")),
                Some(time) => {
                    drop(check);
                    sleep_until(time).await;
                }
            }
        }
    }
}

impl Attempt<'_> {
    /// How long to keep a failure from its caller.
    pub fn end(self, has_succeeded: bool) -> Duration {
        let mut all = self.throttle.failures.lock();
        let [own, address] = self.sources;
        if has_succeeded {
            all.remove(&own);
            return Duration::ZERO;
        }
        if all.len() >= MOST_REMEMBERED {
            all.retain(|_, failures| failures.not_before > Instant::now());
        }
        let note = |(source, free): (Source, u32)| {
            let failures = all.entry(source).or_insert(Failures { count: 0, not_before: Instant::now() });
            failures.count =
                if failures.not_before.elapsed() > FORGET_AFTER { 1 } else { failures.count.saturating_add(1) };
            let doublings = failures.count.checked_sub(free + 1);
            let delay =
                doublings.map_or(Duration::ZERO, |doublings| LONGEST_DELAY.min(FIRST_DELAY * (1 << doublings.min(8))));
            failures.not_before = Instant::now() + delay;
            delay
        };
        [(own, 0), (address, FREE_FOR_AN_ADDRESS)].map(note).into_iter().max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn failures_slow_the_next_attempt_until_one_succeeds() {
        let (throttle, here) = (Throttle::default(), IpAddr::from([127, 0, 0, 1]));
        let began = Instant::now();
        assert_eq!(throttle.admit(here, "a").await.unwrap().end(false), FIRST_DELAY);
        assert_eq!(throttle.admit(here, "b").await.unwrap().end(false), FIRST_DELAY);
        assert_eq!(throttle.admit(here, "a").await.unwrap().end(false), FIRST_DELAY * 2);
        assert_eq!(throttle.admit(here, "a").await.unwrap().end(true), Duration::ZERO);
        assert!(began.elapsed() >= FIRST_DELAY * 3);
        assert_eq!(throttle.admit(here, "a").await.unwrap().end(false), FIRST_DELAY);
    }
}

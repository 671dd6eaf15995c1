//! What `salt.state` and `salt.function` share: choosing hosts, taking them in batches, and judging the step.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use brine_engine::{Outcome, Report, StateContext};
use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Error, Result, fail};
use brine_roster::Backend;
use brine_value::Value;

use crate::orchestrator::Orchestrator;
use brine_master::{JobRequest, Target, TargetKind, Targeted};
use brine_store::event::{Event, HostReturn, ReturnKind};

/// A target's text. A list stands for its items between commas.
pub struct Expression(pub String);

impl FromArgument for Expression {
    fn from_argument(value: Value) -> Result<Self> {
        OneOrMany::<String>::from_argument(value).map(|parts| Self(parts.0.join(",")))
    }
}

#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl FromArgument for Seconds {
    fn from_argument(value: Value) -> Result<Self> {
        let count = f64::from_argument(value)?;
        let duration = Duration::try_from_secs_f64(count).ok().filter(|duration| duration.as_secs() <= u32::MAX.into());
        duration.map(Self).ok_or_else(|| Error::new(format!("{count} is not a number of seconds")))
    }
}

pub struct RosterKind(Backend);

impl FromArgument for RosterKind {
    fn from_argument(value: Value) -> Result<Self> {
        String::from_argument(value)?.parse().map(Self).map_err(Error::new)
    }
}

pub fn target(expression: Expression, kind: TargetKind, roster: Option<RosterKind>) -> Target {
    Target { roster: roster.map(|kind| kind.0), ..Target::new(expression.0, kind) }
}

/// Sets the time allowed for connecting, where the roster gives none.
pub fn with_timeout(mut targeted: Targeted, timeout: Option<Seconds>) -> Targeted {
    for host in &mut targeted.hosts {
        host.timeout = host.timeout.or(timeout.map(|seconds| seconds.0));
    }
    targeted
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Batch {
    Count(usize),
    Percent(f64),
}

impl FromArgument for Batch {
    fn from_argument(value: Value) -> Result<Self> {
        let text = String::from_argument(value)?;
        let batch = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|&percent| percent > 0.0).map(Self::Percent),
            None => text.parse().ok().filter(|&count| count > 0).map(Self::Count),
        };
        batch.ok_or_else(|| Error::new(format!("'{text}' is neither a number of hosts nor a percentage")))
    }
}

impl Batch {
    fn size(self, hosts: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (hosts as f64 * percent / 100.0) as usize,
        }
    }
}

/// How a step goes over its hosts.
pub struct Rollout {
    pub orchestrator: Orchestrator,
    pub step: String,
    pub targeted: Targeted,
    pub batch: Option<Batch>,
    pub batch_wait: Option<Seconds>,
    /// Start no further batch once the step has failed.
    pub failhard: bool,
    pub fail_minions: Vec<String>,
    pub allow_fail: usize,
    /// Whether a host that cannot be reached counts as a failure.
    pub expect_minions: bool,
}

pub struct Tally {
    pub returns: BTreeMap<String, HostReturn>,
    /// The hosts of the batches that were not started.
    pub skipped: Vec<String>,
}

impl Rollout {
    /// With no batches and no tolerance. `subset` keeps that many hosts, chosen at random.
    pub fn new(
        turn: &StateContext<'_>,
        target: Target,
        subset: Option<usize>,
        timeout: Option<Seconds>,
    ) -> Result<Self> {
        let orchestrator = Orchestrator::of(turn.context)?.clone();
        let mut targeted = with_timeout(orchestrator.resolve(target)?, timeout);
        match subset {
            Some(0) => fail!("a subset of 0 hosts would run nothing"),
            Some(count) => {
                let random = RandomState::new();
                targeted.hosts.sort_by_key(|host| random.hash_one(&host.id));
                targeted.hosts.truncate(count);
            }
            None => {}
        }
        Ok(Self {
            orchestrator,
            step: turn.id.to_owned(),
            targeted,
            batch: None,
            batch_wait: None,
            failhard: turn.context.opts.get("failhard").is_some_and(Value::is_truthy),
            fail_minions: Vec::new(),
            allow_fail: 0,
            expect_minions: true,
        })
    }

    /// Each batch is a job of its own, so that hosts which come later are not held meanwhile.
    /// `has_failed` may find more failures in what a host returned.
    pub fn run(&self, order: &JobRequest, has_failed: impl Fn(&HostReturn) -> bool) -> Result<Tally> {
        let Targeted { target, hosts, undecided } = &self.targeted;
        let size = self.batch.map_or(hosts.len(), |batch| batch.size(hosts.len())).max(1);
        self.orchestrator
            .recorder
            .record(Event::StepTargeted { step: self.step.clone(), hosts: hosts.len() + undecided.len() });
        let (mut rest, mut undecided) = (&hosts[..], undecided.clone());
        let mut tally = Tally { returns: BTreeMap::new(), skipped: Vec::new() };
        loop {
            let (batch, later) = rest.split_at(size.min(rest.len()));
            let targeted =
                Targeted { target: target.clone(), hosts: batch.to_vec(), undecided: std::mem::take(&mut undecided) };
            let returns = self.orchestrator.block_on(self.orchestrator.run_job(&self.step, targeted, order.clone()))?;
            for (host, mut returned) in returns.by_host {
                returned.failed = returned.failed || has_failed(&returned);
                tally.returns.insert(host, returned);
            }
            rest = later;
            let wait = self.batch_wait.map_or(Duration::ZERO, |wait| wait.0);
            if rest.is_empty()
                || (self.failhard && self.is_beyond_tolerance(&tally))
                || self.orchestrator.pause(wait).is_err()
            {
                tally.skipped = rest.iter().map(|host| host.id.clone()).collect();
                return Ok(tally);
            }
        }
    }

    fn counted_failures<'a>(&self, tally: &'a Tally) -> Vec<&'a HostReturn> {
        let is_excused = |returned: &HostReturn| {
            self.fail_minions.iter().flat_map(|ids| ids.split(',')).any(|id| id.trim() == returned.host)
                || (!self.expect_minions && returned.kind == ReturnKind::Unreachable)
        };
        tally.returns.values().filter(|returned| returned.failed && !is_excused(returned)).collect()
    }

    fn is_beyond_tolerance(&self, tally: &Tally) -> bool {
        self.counted_failures(tally).len() > self.allow_fail
    }

    /// The step's verdict, without its changes. `failed_on` starts the comment of a failure.
    pub fn classifier(&self, tally: &Tally, succeeded: String, failed_on: &str) -> Report {
        let has_run = |returned: &&HostReturn| matches!(returned.kind, ReturnKind::States | ReturnKind::Data);
        let causes = tally.returns.values().filter(|returned| !has_run(returned)).map(|returned| {
            let lines = returned.value.as_list().unwrap_or(std::slice::from_ref(&returned.value));
            format!("{}: {}", returned.host, lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
        });
        let mut lines = Vec::new();
        if self.is_beyond_tolerance(tally) {
            let hosts: Vec<_> = self.counted_failures(tally).iter().map(|returned| returned.host.as_str()).collect();
            lines.push(format!("{failed_on}: {}", hosts.join(", ")));
        } else if !tally.returns.values().any(|returned| has_run(&returned)) {
            lines.push("Nothing ran on any host".into());
        }
        if !tally.skipped.is_empty() {
            lines.push(format!("Not started on: {}", tally.skipped.join(", ")));
        }
        if lines.is_empty() {
            return Report { warnings: causes.collect(), ..Report::new(Outcome::Succeeded, succeeded) };
        }
        lines.extend(causes);
        Report::failed(lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_a_count_or_a_share() {
        let size = |text: &str, hosts| Batch::from_argument(text.into()).map(|batch| batch.size(hosts)).ok();
        assert_eq!([size("3", 10), size("25%", 10), size("100%", 7)], [Some(3), Some(2), Some(7)]);
        assert_eq!([size("0", 10), size("-5%", 10), size("many", 10)], [None; 3]);
    }
}

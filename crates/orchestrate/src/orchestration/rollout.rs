//! What `salt.state` and `salt.function` share: choosing hosts, taking them in batches, and judging the step.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use brine_engine::{Outcome, Report, StateContext};
use brine_functions::{Result, fail};
use brine_master::{JobRequest, Target, Targeted};
use brine_store::event::{Event, HostReturn, ReturnKind};
use brine_value::Value;

use super::hosts::{Batch, Seconds, with_timeout};
use crate::orchestrator::Orchestrator;

/// Declares the arguments of a step that runs on hosts: those of every such step, and between them its `own`.
macro_rules! step_arguments {
    (struct $step:ident { name { $($name:tt)* } own { $($own:tt)* } }) => {
        brine_functions::arguments! {
            struct $step {
                $($name)*
                tgt: $crate::orchestration::hosts::Expression,
                tgt_type: brine_master::TargetKind = TargetKind::Glob,
                /// Every host is reached over SSH.
                _ssh: brine_functions::arguments::Only<true>,
                /// The kind of roster to read, in place of the config's.
                roster: Option<$crate::orchestration::hosts::RosterKind>,
                $($own)*
                /// How many hosts to take at a time, as a count or a percentage.
                batch: Option<$crate::orchestration::hosts::Batch>,
                /// Seconds between batches.
                batch_wait: Option<$crate::orchestration::hosts::Seconds>,
                /// Take only this many hosts, chosen at random.
                subset: Option<usize>,
                /// Start no further batch once the step has failed. With `False`, every batch runs.
                failhard: bool = true,
                /// Hosts whose failure does not count.
                fail_minions: brine_functions::arguments::OneOrMany<String>,
                /// How many hosts may fail.
                allow_fail: usize = 0,
                /// Whether a host that cannot be reached counts as a failure.
                expect_minions: bool = true,
                /// Seconds allowed for connecting, where the roster gives none.
                timeout: Option<$crate::orchestration::hosts::Seconds>,
                _ret: brine_functions::arguments::Unsupported,
                _ret_config: brine_functions::arguments::Unsupported,
                _ret_kwargs: brine_functions::arguments::Unsupported,
                _others: brine_functions::arguments::IgnoredKeywords,
            }
        }

        impl $step {
            fn rollout(&self, turn: &StateContext<'_>) -> Result<Rollout> {
                let policy = $crate::orchestration::rollout::Policy {
                    batch: self.batch,
                    batch_wait: self.batch_wait,
                    subset: self.subset,
                    timeout: self.timeout,
                    stops_on_failure: self.failhard,
                    fail_minions: self.fail_minions.0.clone(),
                    allow_fail: self.allow_fail,
                    expect_minions: self.expect_minions,
                };
                let (expression, roster) = (self.tgt.clone(), self.roster.clone());
                Rollout::new(turn, $crate::orchestration::hosts::target(expression, self.tgt_type, roster), policy)
            }
        }
    };
}
pub(super) use step_arguments;

/// Says how a step goes over its hosts. Each field is the argument of the same name.
pub struct Policy {
    pub batch: Option<Batch>,
    pub batch_wait: Option<Seconds>,
    pub subset: Option<usize>,
    pub timeout: Option<Seconds>,
    /// This is the argument `failhard`.
    pub stops_on_failure: bool,
    pub fail_minions: Vec<String>,
    pub allow_fail: usize,
    pub expect_minions: bool,
}

pub struct Rollout {
    orchestrator: Orchestrator,
    step: String,
    pub targeted: Targeted,
    policy: Policy,
}

pub struct Tally {
    pub returns: BTreeMap<String, HostReturn>,
    /// The hosts of the batches that were not started.
    pub skipped: Vec<String>,
}

impl Rollout {
    pub fn new(turn: &StateContext<'_>, target: Target, policy: Policy) -> Result<Self> {
        let orchestrator = Orchestrator::of(turn.context)?.clone();
        let mut targeted = with_timeout(orchestrator.resolve(target)?, policy.timeout);
        match policy.subset {
            Some(0) => fail!("a subset of 0 hosts would run nothing"),
            Some(count) => {
                let random = RandomState::new();
                targeted.hosts.sort_by_key(|host| random.hash_one(&host.id));
                targeted.hosts.truncate(count);
            }
            None => {}
        }
        Ok(Self { orchestrator, step: turn.id.to_owned(), targeted, policy })
    }

    /// Runs each batch as a job of its own, so that hosts which come later are not held meanwhile. A preview goes on
    /// after a failure, since it harms no host. `has_failed` may find more failures in what a host returned.
    pub fn run(
        &self,
        request: &JobRequest,
        is_preview: bool,
        has_failed: impl Fn(&HostReturn) -> bool,
    ) -> Result<Tally> {
        let Targeted { target, hosts, undecided } = &self.targeted;
        let size = self.policy.batch.map_or(hosts.len(), |batch| batch.size(hosts.len())).max(1);
        let (step, count) = (self.step.clone(), hosts.len() + undecided.len());
        self.orchestrator.recorder.record(Event::StepTargeted { step, hosts: count });
        let (mut rest, mut undecided) = (&hosts[..], undecided.clone());
        let mut tally = Tally { returns: BTreeMap::new(), skipped: Vec::new() };
        loop {
            let (batch, later) = rest.split_at(size.min(rest.len()));
            let targeted =
                Targeted { target: target.clone(), hosts: batch.to_vec(), undecided: std::mem::take(&mut undecided) };
            let returns =
                self.orchestrator.block_on(self.orchestrator.run_job(&self.step, targeted, request.clone()))?;
            for (host, mut returned) in returns.by_host {
                returned.failed = returned.failed || has_failed(&returned);
                tally.returns.insert(host, returned);
            }
            rest = later;
            let wait = self.policy.batch_wait.map_or(Duration::ZERO, |wait| wait.0);
            let has_to_stop = self.policy.stops_on_failure && !is_preview && self.is_beyond_tolerance(&tally);
            if rest.is_empty() || has_to_stop || self.orchestrator.pause(wait).is_err() {
                tally.skipped = rest.iter().map(|host| host.id.clone()).collect();
                return Ok(tally);
            }
        }
    }

    fn counted_failures<'a>(&self, tally: &'a Tally) -> Vec<&'a HostReturn> {
        let Policy { fail_minions, expect_minions, .. } = &self.policy;
        let is_excused = |returned: &HostReturn| {
            fail_minions.iter().flat_map(|ids| ids.split(',')).any(|id| id.trim() == returned.host)
                || (!expect_minions && returned.kind == ReturnKind::Unreachable)
        };
        tally.returns.values().filter(|returned| returned.failed && !is_excused(returned)).collect()
    }

    fn is_beyond_tolerance(&self, tally: &Tally) -> bool {
        self.counted_failures(tally).len() > self.policy.allow_fail
    }

    /// Returns the step's report, without its changes. `failed_on` starts the comment of a failure.
    pub fn report(&self, tally: &Tally, succeeded: String, failed_on: &str) -> Report {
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

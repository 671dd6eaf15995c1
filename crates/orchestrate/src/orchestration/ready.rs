use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use brine_engine::{ApplyContext, CheckResult, Intent, Report, State, StateContext, states};
use brine_functions::arguments::{Ignored, Only};
use brine_functions::{Result, arguments};
use brine_master::{JobRequest, TargetKind, Targeted};
use brine_store::event::{HostReturn, ReturnKind};
use brine_value::{Value, map};

use super::hosts::{Expression, RosterKind, Seconds, target};
use crate::orchestrator::{Orchestrator, Returns};

pub const STATES: &[State] = states! {
    /// Waits until hosts take jobs again.
    "salt.wait_for_ready" => check;
};

const BETWEEN_PROBES: Duration = Duration::from_millis(500);
/// A host that is booting may drop packets without a word, and then TCP's own retries grow long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

arguments! {
    struct Step {
        /// Only a label.
        _name: Ignored,
        tgt: Expression,
        tgt_type: TargetKind = TargetKind::Glob,
        /// Every host is reached over SSH.
        _ssh: Only<true>,
        /// The kind of roster to read, in place of the config's.
        roster: Option<RosterKind>,
        /// In seconds.
        timeout: Seconds = Seconds(Duration::from_secs(300)),
        /// Wait for a later boot than the one in which this orchestration first reached the host, or last found it ready.
        rebooted: bool = false,
        /// A shell command that has to succeed on the host too. It is run again and again, and takes no turn.
        check: Option<String>,
    }
}

pub struct Readiness {
    pub targeted: Targeted,
    pub timeout: Duration,
    pub rebooted: bool,
    pub check: Option<String>,
}

fn check(turn: &StateContext<'_>, step: Step) -> Result<CheckResult> {
    let targeted = Orchestrator::of(turn.context)?.resolve(target(step.tgt, step.tgt_type, step.roster))?;
    Ok(CheckResult::needs_change(Readiness {
        targeted,
        timeout: step.timeout.0,
        rebooted: step.rebooted,
        check: step.check,
    }))
}

impl Readiness {
    /// Waits until time is up, or each host is ready or has refused the login.
    pub fn wait(&self, orchestrator: &Orchestrator, step: &str) -> Result<NotReady> {
        let deadline = Instant::now() + self.timeout;
        let mut refused = BTreeMap::new();
        let ids = self.targeted.hosts.iter().map(|host| (host.id.clone(), "it does not answer".to_owned()));
        let mut pending: BTreeMap<_, _> = ids.collect();
        let mut old_boots = orchestrator.boots().clone();
        let mut reported = Vec::new();
        while let Some(returns) = self.probe(orchestrator, step, &pending, deadline)? {
            for (host, returned) in &returns.by_host {
                let boot = returns.boots.get(host);
                match self.hindrance(returned, boot, &mut old_boots) {
                    Some(reason) if returned.kind == ReturnKind::Refused => {
                        pending.remove(host);
                        refused.insert(host.clone(), format!("{reason}; it is not asked again"));
                    }
                    Some(reason) => drop(pending.insert(host.clone(), reason)),
                    None => {
                        pending.remove(host);
                        orchestrator.boots().extend(boot.map(|boot| (host.clone(), boot.clone())));
                    }
                }
            }
            if pending.is_empty() {
                break;
            }
            if !pending.keys().eq(&reported) {
                reported = pending.keys().cloned().collect();
                orchestrator.report_wait(step, format!("not ready yet: {}", reported.join(", ")));
            }
            orchestrator.pause(BETWEEN_PROBES)?;
        }
        let after = (!pending.is_empty()).then_some(self.timeout);
        pending.extend(refused.into_iter().chain(self.targeted.undecided.iter().cloned()));
        Ok(NotReady { reasons: pending, after })
    }

    /// `None` once time is up.
    fn probe(
        &self,
        orchestrator: &Orchestrator,
        step: &str,
        pending: &BTreeMap<String, String>,
        deadline: Instant,
    ) -> Result<Option<Returns>> {
        let hosts = self.targeted.hosts.iter().filter(|host| pending.contains_key(&host.id)).cloned().collect();
        let targeted = Targeted { target: self.targeted.target.clone(), hosts, undecided: Vec::new() };
        let targeted = super::with_timeout(targeted, Some(Seconds(CONNECT_TIMEOUT)));
        let probing = orchestrator.run_job(step, targeted, JobRequest::Probe { check: self.check.clone() });
        let returns = orchestrator.block_on(async { tokio::time::timeout_at(deadline.into(), probing).await });
        returns.ok().transpose()
    }

    /// A host that was not met before is taken to be in its old boot if it is up, and to be rebooting if it is down.
    fn hindrance(
        &self,
        returned: &HostReturn,
        boot: Option<&String>,
        old_boots: &mut HashMap<String, String>,
    ) -> Option<String> {
        let old_boot = old_boots.entry(returned.host.clone()).or_insert_with(|| boot.cloned().unwrap_or_default());
        if returned.kind != ReturnKind::Data {
            Some(returned.value.to_string())
        } else if self.rebooted && boot == Some(old_boot) {
            Some("it has not rebooted".into())
        } else {
            let part = |key| returned.value.get(key).map(Value::to_string).unwrap_or_default();
            let said = format!("{} {}", part("stdout"), part("stderr"));
            returned.failed.then(|| format!("the check exits with {}: {}", part("retcode"), said.trim()))
        }
    }
}

/// Holds the hosts that a wait has given up on, each with the last reason why.
pub struct NotReady {
    pub reasons: BTreeMap<String, String>,
    /// Holds the timeout, if that is what ended the wait.
    pub after: Option<Duration>,
}

impl NotReady {
    /// Returns `None` if every host is ready.
    pub fn failure(&self) -> Option<Report> {
        let reasons: String = self.reasons.iter().map(|(host, reason)| format!("\n{host}: {reason}")).collect();
        let after = self.after.map(|after| format!(" after {} seconds", after.as_secs_f64())).unwrap_or_default();
        (!reasons.is_empty()).then(|| Report::failed(format!("Not ready{after}:{reasons}")))
    }
}

impl Intent for Readiness {
    fn converges(&self) -> bool {
        false
    }

    fn preview(&self) -> Report {
        Report::would_change(format!("Would wait until {} is ready", self.targeted.target.expression))
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        if let Some(failure) = self.wait(Orchestrator::of(turn.context)?, turn.id)?.failure() {
            return Ok(failure);
        }
        let hosts: Vec<_> = self.targeted.hosts.iter().map(|host| host.id.as_str()).collect();
        let report = Report::succeeded(format!("Ready: {}", hosts.join(", ")));
        Ok(if self.rebooted { report.with_changes(map! { "rebooted" => hosts }) } else { report })
    }
}

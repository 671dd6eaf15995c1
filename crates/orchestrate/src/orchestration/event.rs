use std::collections::HashSet;
use std::time::{Duration, Instant};

use brine_engine::{ApplyContext, CheckResult, Intent, Report, State, StateContext, states};
use brine_functions::arguments::Ignored;
use brine_functions::{Result, arguments, fail};
use brine_master::{Target, TargetKind};
use brine_store::event::Event;
use brine_store::feed::News;
use brine_store::journal::Entry;
use brine_value::{glob, map};

use super::hosts::Seconds;
use super::ready::{NotReady, Readiness};
use crate::orchestrator::Orchestrator;

pub const STATES: &[State] = states! {
    /// Waits for an event from each of some hosts: `salt/minion/ID/start`, which is a new boot, or
    /// `salt/job/JID/ret/ID`, which is the return of a job in this master's store.
    "salt.wait_for_event" => check;
};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

arguments! {
    struct Step {
        /// A glob for the event's tag.
        name: String,
        id_list: Vec<String>,
        /// What `id_list` lists: `id` for hosts, or `jid` for jobs.
        event_id: String = "id".into(),
        /// In seconds.
        timeout: Seconds = Seconds(Duration::from_secs(300)),
        /// There is only the master's stream.
        _node: Ignored,
    }
}

fn check(_: &StateContext<'_>, step: Step) -> Result<CheckResult> {
    let fixed_start = step.name.split(['*', '?', '[']).next().unwrap_or_default();
    let may_be_return = fixed_start.starts_with("salt/job/") || "salt/job/".starts_with(fixed_start);
    if !step.awaits_starts() && !may_be_return {
        fail!("nothing can send '{}': brine's events are salt/minion/ID/start and salt/job/JID/ret/ID", step.name);
    }
    if !["id", "jid"].contains(&step.event_id.as_str()) || step.id_list.is_empty() {
        fail!("id_list has to list some hosts, or some jobs with 'event_id: jid'");
    }
    Ok(CheckResult::needs_change(step))
}

impl Step {
    fn awaits_starts(&self) -> bool {
        let is_start = |id| glob::matches(&self.name, &format!("salt/minion/{id}/start"));
        self.name.starts_with("salt/minion/") && self.id_list.iter().all(is_start)
    }

    /// The ids that were not seen in time.
    fn await_returns(&self, orchestrator: &Orchestrator) -> Result<HashSet<&str>> {
        let (mut news, clock) = (orchestrator.master.store().feed.follow()?, Instant::now());
        let mut pending: HashSet<_> = self.id_list.iter().map(String::as_str).collect();
        while !pending.is_empty() && clock.elapsed() < self.timeout.0 {
            match news.try_recv() {
                Ok(News::Job(jid, Entry { event: Event::Returned(it), .. }))
                    if glob::matches(&self.name, &format!("salt/job/{jid}/ret/{}", it.host)) =>
                {
                    pending.remove(if self.event_id == "jid" { jid.as_str() } else { &it.host });
                }
                Ok(_) => {}
                Err(_) => orchestrator.pause(BETWEEN_LOOKS)?,
            }
        }
        Ok(pending)
    }
}

impl Intent for Step {
    fn converges(&self) -> bool {
        false
    }

    fn preview(&self) -> Report {
        Report::would_change(format!("Orchestration would wait for event '{}'", self.name))
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        let orchestrator = Orchestrator::of(turn.context)?;
        let pending = if self.awaits_starts() {
            let targeted = orchestrator.resolve(Target::new(self.id_list.join(","), TargetKind::List))?;
            let unlisted = self.id_list.iter().find(|&id| !targeted.hosts.iter().any(|host| host.id == *id));
            if let Some(id) = unlisted {
                fail!("'{id}' is not in the roster");
            }
            Readiness { targeted, timeout: self.timeout.0, rebooted: true, check: None }.wait(orchestrator, turn.id)?
        } else {
            orchestrator.report_wait(turn.id, format!("no event '{}' yet", self.name));
            let silent = self.await_returns(orchestrator)?.into_iter();
            let reasons = silent.map(|id| (id.to_owned(), "no event came".to_owned())).collect();
            NotReady { reasons, after: Some(self.timeout.0) }
        };
        let seen: Vec<_> = self.id_list.iter().filter(|&id| !pending.reasons.contains_key(id)).collect();
        let report = pending.failure().unwrap_or_else(|| Report::succeeded("All events seen."));
        Ok(if seen.is_empty() { report } else { report.with_changes(map! { "minions_seen" => seen }) })
    }
}

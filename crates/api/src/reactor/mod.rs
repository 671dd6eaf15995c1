//! The reactor: events set off SLS files, whose reactions become jobs of the backlog.

mod insertions;
mod map;
mod reaction;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use brine_daemon::backlog::{BacklogJob, BacklogWork};
use brine_functions::{Error, Result};
use brine_master::{JobOptions, Origin, on_blocking_thread, on_own_thread};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::Instant;

pub use self::map::ReactorMap;
use self::reaction::{Action, Reaction};
use crate::daemon::Daemon;
use crate::events::{About, SaltEvent};
use crate::metrics::Counter;
use crate::presence::Boot;
use crate::problem::Problem;
use crate::setup::Setup;

/// Salt's name for the user of a reaction's job.
const USER: &str = "Reactor";
const EVENTS_WAITING: usize = 10_000;
const RENDERS_AT_ONCE: usize = 8;
/// A loop is stopped when a reaction comes round again. This stops one whose reactions get new ids each time.
const LONGEST_CHAIN: usize = 8;
const RATE_WINDOW: Duration = Duration::from_secs(60);

pub struct Reactor {
    triggers: Sender<Arc<SaltEvent>>,
    renders: Semaphore,
    /// When the minute began, and how often each hook has come in it.
    hooks: Mutex<(Instant, HashMap<String, u32>)>,
}

impl Reactor {
    pub fn new() -> (Self, Receiver<Arc<SaltEvent>>) {
        let (triggers, waiting) = mpsc::channel(EVENTS_WAITING);
        (
            Self {
                triggers,
                renders: Semaphore::new(RENDERS_AT_ONCE),
                hooks: Mutex::new((Instant::now(), HashMap::new())),
            },
            waiting,
        )
    }

    /// For an event that nobody waits on.
    pub fn hear(&self, daemon: &Daemon, event: &Arc<SaltEvent>) {
        if daemon.setup().reactor.matches(&event.tag) && self.triggers.try_send(event.clone()).is_err() {
            fail(daemon, event, "the reactor is too far behind, or is stopping");
        }
    }

    /// A reaction that calls the hook again leaves no trace of its cause, so such a loop is broken by its rate.
    pub fn admit_hook(&self, setup: &Setup, tag: &str) -> Result<(), Problem> {
        if !setup.reactor.matches(tag) {
            return Ok(());
        }
        let (since, counts) = &mut *self.hooks.lock().unwrap_or_else(PoisonError::into_inner);
        if since.elapsed() > RATE_WINDOW {
            (*since, *counts) = (Instant::now(), HashMap::new());
        }
        let count = counts.entry(tag.into()).or_default();
        *count = count.saturating_add(1);
        if *count > setup.hook_rate {
            let rate = setup.hook_rate;
            return Err(Problem::too_often(format_args!(
                "this hook has come {rate} times in a minute (reactor_hook_rate)"
            )));
        }
        Ok(())
    }
}

/// Events are taken in order. Those that have been heard when the daemon stops still reach the backlog.
pub async fn run(daemon: Arc<Daemon>, mut triggers: Receiver<Arc<SaltEvent>>) {
    loop {
        let event = tokio::select! {
            event = triggers.recv() => event,
            () = daemon.stopping.cancelled(), if !triggers.is_closed() => {
                triggers.close();
                continue;
            }
        };
        let Some(event) = event else { return };
        if let Err(error) = react_once(&daemon, &event).await {
            fail(&daemon, &event, error);
        }
    }
}

/// Every daemon hears of a job's events, and the first to take the tag reacts.
async fn react_once(daemon: &Daemon, event: &Arc<SaltEvent>) -> Result<()> {
    let (backlog, key) = (daemon.store.backlog.clone(), format!("event {}", event.tag));
    if matches!(event.about, About::Job(_)) && !on_blocking_thread(move || backlog.take_key(&key)).await? {
        return Ok(());
    }
    react(daemon, &daemon.setup(), event, None).await
}

fn fail(daemon: &Daemon, event: &SaltEvent, cause: impl std::fmt::Display) {
    daemon.metrics.count(Counter::Reactions, "failed");
    // Indented, so that an event's text cannot pass for a line of the log.
    tracing::error!("a reaction to {} failed: {}", event.tag, cause.to_string().replace('\n', "\n  "));
}

/// A faulty file is logged, and starts none of its reactions. An error means that the store did not take a job.
pub async fn react(daemon: &Daemon, setup: &Arc<Setup>, event: &Arc<SaltEvent>, boot: Option<&Boot>) -> Result<()> {
    if !setup.reactor.matches(&event.tag) {
        return Ok(());
    }
    let (rendering, trigger) = (setup.clone(), event.clone());
    let turn = daemon.reactor.renders.acquire().await;
    let files = on_own_thread(move || rendering.reactor.render(&rendering.master.own_context(), &trigger)).await?;
    drop(turn);
    let earlier = if let About::Job(start) = &event.about { &start.causes[..] } else { &[] };
    for (file, rendered) in files.into_iter().enumerate() {
        let reactions = rendered.inspect_err(|fault| fail(daemon, event, fault)).unwrap_or_default();
        for (place, Reaction { name, action }) in reactions.into_iter().enumerate() {
            let causes = [earlier, std::slice::from_ref(&name)].concat();
            if earlier.contains(&name) || earlier.len() >= LONGEST_CHAIN {
                daemon.metrics.count(Counter::Reactions, "looped");
                tracing::warn!("a loop of reactions is stopped at {}: {}", event.tag, causes.join(" -> "));
                continue;
            }
            let work = match aim(setup, action, boot).await {
                Ok(work) => work,
                Err(error) => {
                    fail(daemon, event, Error::during(&name, error));
                    continue;
                }
            };
            // Not its name, which holds a path that may differ from master to master.
            let key = boot.map(|boot| boot.key(&format!("reaction {place} of file {file}")));
            let origin = Origin { user: USER.into(), causes, ..Origin::default() };
            if let Some(start) =
                brine_daemon::backlog::submit(&setup.master, BacklogJob { jid: None, key, origin, work }).await?
            {
                daemon.metrics.count(Counter::Reactions, "started");
                tracing::info!("{} set off {name}: job {}", event.tag, start.jid);
            }
        }
    }
    Ok(())
}

async fn aim(setup: &Setup, action: Action, boot: Option<&Boot>) -> Result<BacklogWork> {
    match action {
        Action::Runner { function, args } => Ok(BacklogWork::Runner { function, args }),
        Action::Hosts { target, order, timeout } => {
            let job_options = JobOptions { timeout, ..JobOptions::default() };
            let targeted = setup.master.select(target, &job_options).await?;
            if targeted.ids().next().is_none() {
                brine_functions::fail!("no host of the roster matches '{}'", targeted.target.expression);
            }
            let boot = boot.filter(|boot| targeted.ids().eq([&*boot.host])).map(|boot| boot.id.clone());
            Ok(BacklogWork::Hosts { targeted, order, job_options: job_options.into(), boot })
        }
    }
}

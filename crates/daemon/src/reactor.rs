//! The reactor: events set off SLS files, whose reactions become jobs of the backlog.

use std::sync::Arc;

use brine_functions::{Error, Result};
use brine_master::{JobOptions, Origin, on_blocking_thread, on_own_thread};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_util::sync::CancellationToken;

use crate::backlog::{self, BacklogJob, BacklogWork};
use crate::boot::Boot;
use crate::events::{About, SaltEvent};
use crate::metrics::Counts;
use crate::reactions::{Action, Reaction};
use crate::setup::{Setup, Setups};

/// Salt gives a reaction's job this user.
const USER: &str = "Reactor";
const EVENTS_WAITING: usize = 10_000;
const RENDERS_AT_ONCE: usize = 8;
/// A loop is stopped when a reaction comes round again. This stops one whose reactions get new ids each time.
const LONGEST_CHAIN: usize = 8;

pub struct Reactor {
    setups: Setups,
    reactions: Counts,
    triggers: Sender<Arc<SaltEvent>>,
    renders: Semaphore,
}

impl Reactor {
    pub(crate) fn new(setups: Setups, reactions: Counts) -> (Arc<Self>, Receiver<Arc<SaltEvent>>) {
        let (triggers, waiting) = mpsc::channel(EVENTS_WAITING);
        (Arc::new(Self { setups, reactions, triggers, renders: Semaphore::new(RENDERS_AT_ONCE) }), waiting)
    }

    fn setup(&self) -> Arc<Setup> {
        self.setups.borrow().clone()
    }

    /// Tells whether an event with `tag` sets off any file.
    pub fn reacts_to(&self, tag: &str) -> bool {
        self.setup().reactor.matches(tag)
    }

    /// Takes an event that nobody waits on.
    pub(crate) fn hear(&self, event: &Arc<SaltEvent>) {
        if self.reacts_to(&event.tag) && self.triggers.try_send(event.clone()).is_err() {
            self.fail(event, "the reactor is too far behind, or is stopping");
        }
    }

    /// Takes events in order. Those that have been heard when the daemon stops still reach the backlog.
    pub(crate) async fn run(self: Arc<Self>, mut triggers: Receiver<Arc<SaltEvent>>, stopping: CancellationToken) {
        loop {
            let event = tokio::select! {
                event = triggers.recv() => event,
                () = stopping.cancelled(), if !triggers.is_closed() => {
                    triggers.close();
                    continue;
                }
            };
            let Some(event) = event else { return };
            if let Err(error) = self.react_once(&event).await {
                self.fail(&event, error);
            }
        }
    }

    /// Every daemon hears of a job's events, and the first to take the tag reacts.
    async fn react_once(&self, event: &Arc<SaltEvent>) -> Result<()> {
        let (backlog, key) = (self.setup().master.store().backlog.clone(), format!("event {}", event.tag));
        if matches!(event.about, About::Job(_)) && !on_blocking_thread(move || backlog.take_key(&key)).await? {
            return Ok(());
        }
        self.react(event, None).await
    }

    /// Shows a hook's event to the listeners, and returns once its reactions are in the backlog.
    pub async fn fire(&self, event: Arc<SaltEvent>) -> Result<()> {
        event.announce(&self.setup().master.store().feed).await?;
        self.react(&event, None).await
    }

    pub(crate) async fn react_to_start(&self, event: &Arc<SaltEvent>, boot: &Boot) -> Result<()> {
        self.react(event, Some(boot)).await
    }

    fn fail(&self, event: &SaltEvent, cause: impl std::fmt::Display) {
        self.reactions.count("failed");
        // Indented, so that an event's text cannot pass for a line of the log.
        tracing::error!("a reaction to {} failed: {}", event.tag, cause.to_string().replace('\n', "\n  "));
    }

    /// A faulty file is logged, and starts none of its reactions. An error means that the store did not take a job.
    async fn react(&self, event: &Arc<SaltEvent>, boot: Option<&Boot>) -> Result<()> {
        let setup = self.setup();
        if !setup.reactor.matches(&event.tag) {
            return Ok(());
        }
        let (rendering, trigger) = (setup.clone(), event.clone());
        let turn = self.renders.acquire().await;
        let files = on_own_thread(move || rendering.reactor.render(&rendering.master.own_context(), &trigger)).await?;
        drop(turn);
        let earlier = if let About::Job(start) = &event.about { &start.causes[..] } else { &[] };
        for (file, rendered) in files.into_iter().enumerate() {
            let reactions = rendered.inspect_err(|fault| self.fail(event, fault)).unwrap_or_default();
            for (place, Reaction { name, action }) in reactions.into_iter().enumerate() {
                let causes = [earlier, std::slice::from_ref(&name)].concat();
                if earlier.contains(&name) || earlier.len() >= LONGEST_CHAIN {
                    self.reactions.count("looped");
                    tracing::warn!("a loop of reactions is stopped at {}: {}", event.tag, causes.join(" -> "));
                    continue;
                }
                let work = match aim(&setup, action, boot).await {
                    Ok(work) => work,
                    Err(error) => {
                        self.fail(event, Error::during(&name, error));
                        continue;
                    }
                };
                // Not its name, which holds a path that may differ from master to master.
                let key = boot.map(|boot| boot.key(&format!("reaction {place} of file {file}")));
                let origin = Origin { user: USER.into(), causes, ..Origin::default() };
                if let Some(start) = backlog::submit(&setup.master, BacklogJob { jid: None, key, origin, work }).await?
                {
                    self.reactions.count("started");
                    tracing::info!("{} set off {name}: job {}", event.tag, start.jid);
                }
            }
        }
        Ok(())
    }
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

//! Renders the files that an event sets off, and puts their reactions into the backlog.

use std::sync::Arc;

use brine_functions::{Error, Fault, NameKind, Result};
use brine_master::{JobOptions, Origin, on_blocking_thread, on_own_thread};
use brine_orchestrate::MASTER_FUNCTIONS;
use brine_site::sources::Sources;
use tokio::sync::Semaphore;

use crate::backlog::{self, BacklogJob, BacklogWork};
use crate::boot::Boot;
use crate::events::SaltEvent;
use crate::metrics::Counts;
use crate::reactions::{Action, Reaction, Rendered};
use crate::setup::{Setup, Setups};

/// Salt gives a reaction's job this user.
const USER: &str = "Reactor";
const RENDERS_AT_ONCE: usize = 8;
/// A loop is stopped when a reaction comes round again. This stops one whose reactions get new ids each time.
const LONGEST_CHAIN: usize = 8;

/// Says where an event comes from. Unless it is a hook, reacting to it again starts no job twice.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Hook,
    Start(&'a Boot),
    /// `causes` lists the reactions that led to the event.
    Heard {
        id: &'a str,
        causes: &'a [String],
    },
}

pub struct Reactor {
    setups: Setups,
    reactions: Counts,
    renders: Semaphore,
}

impl Reactor {
    pub(crate) fn new(setups: Setups, reactions: Counts) -> Self {
        Self { setups, reactions, renders: Semaphore::new(RENDERS_AT_ONCE) }
    }

    fn setup(&self) -> Arc<Setup> {
        self.setups.borrow().clone()
    }

    /// Tells whether an event with `tag` sets off any file.
    pub fn reacts_to(&self, tag: &str) -> bool {
        self.setup().reactor.matches(tag)
    }

    /// Shows a hook's event to the listeners, and returns once its reactions are in the backlog.
    pub async fn fire(&self, event: Arc<SaltEvent>) -> Result<()> {
        event.announce(&self.setup().master.store().feed).await?;
        self.react(&event, Source::Hook).await
    }

    pub(crate) fn fail(&self, tag: &str, cause: impl std::fmt::Display) {
        self.reactions.count("failed");
        // Indented, so that an event's text cannot pass for a line of the log.
        tracing::error!("a reaction to {tag} failed: {}", cause.to_string().replace('\n', "\n  "));
    }

    /// Fails if the roster cannot be read, since no reaction can find its hosts then.
    pub(crate) async fn check_roster(&self) -> Result<()> {
        let listed = self.setup().master.listed(brine_roster::Target::all(), &JobOptions::default()).await;
        listed.map(drop).map_err(|fault| Error::during("cannot read the roster", fault))
    }

    /// Fails if the disk has no room for a job.
    pub(crate) async fn check_room(&self) -> Result<()> {
        let journal = self.setup().master.store().journal.clone();
        on_blocking_thread(move || journal.check_room()).await
    }

    /// A faulty file is logged, and starts none of its reactions. An error means that the store or the roster is out
    /// of order, so another try may succeed.
    pub(crate) async fn react(&self, event: &Arc<SaltEvent>, source: Source<'_>) -> Result<()> {
        let setup = self.setup();
        if !setup.reactor.matches(&event.tag) {
            return Ok(());
        }
        let earlier = if let Source::Heard { causes, .. } = source { causes } else { &[] };
        let (rendering, trigger, causes) = (setup.clone(), event.clone(), earlier.to_vec());
        let turn = self.renders.acquire().await;
        let files = on_own_thread(move || render(&rendering, &trigger, &causes)).await;
        drop(turn);
        let stop_loop = |last: &String| {
            self.reactions.count("looped");
            tracing::warn!("a loop of reactions is stopped at {}: {} -> {last}", event.tag, earlier.join(" -> "));
        };
        let mut jobs = Vec::new();
        for (file, rendered) in
            files.unwrap_or_else(|error| vec![Rendered::Faulty(error.into())]).into_iter().enumerate()
        {
            let reactions = match rendered {
                Rendered::Reactions(reactions) => reactions,
                Rendered::Faulty(fault) => {
                    self.fail(&event.tag, fault);
                    continue;
                }
                Rendered::Looped(file) => {
                    stop_loop(&file);
                    continue;
                }
            };
            for (place, Reaction { name, action }) in reactions.into_iter().enumerate() {
                if earlier.contains(&name) || earlier.len() >= LONGEST_CHAIN {
                    stop_loop(&name);
                    continue;
                }
                let causes = [earlier, std::slice::from_ref(&name)].concat();
                let work = match aim(&setup, action, source).await {
                    Ok(work) => work,
                    Err(error) => {
                        self.check_roster().await?;
                        self.fail(&event.tag, Error::during(&name, error));
                        continue;
                    }
                };
                // The key does not use the reaction's name, whose path may differ from master to master.
                let reaction = format!("reaction {place} of file {file}");
                let key = match source {
                    Source::Hook => None,
                    Source::Start(boot) => Some(boot.key(&reaction)),
                    Source::Heard { id, .. } => Some(format!("{id} {reaction}")),
                };
                let origin = Origin { user: USER.into(), causes, ..Origin::default() };
                jobs.push((name, BacklogJob { jid: None, key, origin, work }));
            }
        }
        for (name, job) in jobs {
            if let Some(start) = backlog::submit(&setup.master, job).await? {
                self.reactions.count("started");
                tracing::info!("{} set off {name}: job {}", event.tag, start.jid);
            }
        }
        Ok(())
    }
}

/// A file that names a Salt runner function which neither brine nor the site has is faulty. This blocks.
fn render(setup: &Setup, event: &SaltEvent, causes: &[String]) -> Vec<Rendered> {
    let python = Sources::new(setup.master.site().clone()).python;
    let fault = |Reaction { name, action }: &Reaction| match action {
        Action::Runner { function, .. }
            if MASTER_FUNCTIONS.find(function).is_none() && !python.is_own(NameKind::Runner, function) =>
        {
            Some(Fault::new(format!("{name}: the runner '{function}' is not available")))
        }
        _ => None,
    };
    let check = |rendered: Rendered| match &rendered {
        Rendered::Reactions(reactions) => reactions.iter().find_map(fault).map_or(rendered, Rendered::Faulty),
        _ => rendered,
    };
    setup.reactor.render(&setup.master.own_context(), event, causes).into_iter().map(check).collect()
}

async fn aim(setup: &Setup, action: Action, source: Source<'_>) -> Result<BacklogWork> {
    match action {
        Action::Runner { function, args } => Ok(BacklogWork::Runner { function, args, timeout: None }),
        Action::Hosts { target, order, timeout } => {
            let job_options = JobOptions { timeout, ..JobOptions::default() };
            let targeted = setup.master.select(target, &job_options).await?;
            if targeted.ids().next().is_none() {
                brine_functions::fail!("no host of the roster matches '{}'", targeted.target.expression);
            }
            if order.to_yaml().is_none() {
                brine_functions::fail!("its arguments cannot be stored exactly");
            }
            let boot = match source {
                Source::Start(boot) if targeted.ids().eq([&*boot.host]) => Some(boot.id.clone()),
                _ => None,
            };
            Ok(BacklogWork::Hosts { targeted, order, job_options: job_options.into(), boot })
        }
    }
}

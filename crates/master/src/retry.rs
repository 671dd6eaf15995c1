//! Running a job again, on the hosts where it failed or that it never reached.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use brine_functions::Fault;
use brine_functions::arguments::FromArgument;
use tokio::sync::watch;

use crate::blocking::on_own_thread;
use crate::targeting::UNDECIDED;
use crate::{Interrupt, JobOptions, JobRequest, Master, Origin, Patience, Target, TargetKind, Targeted};
use brine_store::event::{Event, Jid, JobStart, Recipe};
use brine_store::journal::Entry;

/// What is left to do of an earlier job.
pub struct Retry {
    pub of: Jid,
    pub order: JobRequest,
    target: Target,
    /// Empty if the job succeeded everywhere.
    pub hosts: BTreeSet<String>,
    /// Those of `hosts` for which it was never known whether the target means them.
    undecided: HashSet<String>,
    /// Those of `hosts` that were sent the job, and could not be asked how it ended.
    open: BTreeSet<String>,
}

impl Master {
    /// `None` for a job that could not be repeated exactly, or whose arguments hold a secret.
    pub fn recipe(&self, order: &JobRequest, target: &Target, job_options: &JobOptions) -> Option<Box<Recipe>> {
        Some(
            Recipe {
                arguments: order
                    .to_yaml()
                    .filter(|_| brine_site::secrets::known().within(&order.arguments()).is_empty())?,
                roster: self.roster_name(target, job_options),
            }
            .into(),
        )
    }

    fn roster_name(&self, target: &Target, job_options: &JobOptions) -> String {
        let settings = &self.roster_settings;
        let kinds = target.roster.as_ref().map_or(&settings.backends[..], std::slice::from_ref);
        let file = job_options.roster_file.as_ref().unwrap_or(&settings.file);
        let file = std::fs::canonicalize(file).unwrap_or_else(|_| file.clone());
        let kinds: Vec<_> = kinds.iter().map(|kind| format!("{kind:?}").to_lowercase()).collect();
        format!("{} ({})", file.display(), kinds.join(", "))
    }

    /// Reads what is left of the job `jid`, or else of the last one that this user started here. A host whose result
    /// the journal lacks is asked first, and waited for if the job is still running there.
    pub async fn retry(
        self: &Arc<Self>,
        jid: Option<Jid>,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Result<Retry, Fault> {
        let master = self.clone();
        let jid = on_own_thread(move || jid.map_or_else(|| master.last_job(), Ok)).await??;
        let (master, open) = (self.clone(), self.collect(&jid, Patience::UntilEnd(interrupt)).await?);
        on_own_thread(move || master.read_retry(jid, open)).await?
    }

    fn read_retry(&self, jid: Jid, open: BTreeSet<String>) -> Result<Retry, Fault> {
        let refuse = |why: &str| Fault::new(format!("job {jid} cannot be retried: {why}"));
        // Asked first, so that the entries which are read next are all that there will be.
        if self.store.journal.is_active(&jid)? {
            return Err(refuse("it is still running"));
        }
        let mut events = self.store.journal.read(&jid, usize::MAX)?.into_iter().flatten().map(|entry| entry.event);
        let Some(Event::Started(start)) = events.next() else {
            return Err(Fault::new(format!("there is no job {jid} in the journal")));
        };
        if let Some(runner) = start.function_on_master() {
            let hint = "start it again, or give the id of one of its steps from 'brine run jobs.list_jobs'";
            return Err(refuse(&format!("it ran {runner} on the master")).with_hint(hint));
        }
        let order = start
            .recipe
            .as_ref()
            .and_then(|recipe| Some((JobRequest::from_yaml(&start.function, &recipe.arguments)?, recipe)));
        let (order, recipe) = order.ok_or_else(|| refuse("the journal does not hold its arguments exactly"))?;
        let target = Target::new(start.target, TargetKind::from_argument(start.target_type.into())?);
        let roster = self.roster_name(&target, &JobOptions::default());
        if recipe.roster != roster {
            let why = format!("it used the roster {}, and this is {roster}", recipe.roster);
            return Err(refuse(&why).with_hint("give the same --roster and --roster-file"));
        }
        let (mut hosts, mut undecided) = (BTreeSet::from_iter(start.hosts), HashSet::new());
        for event in events {
            match event {
                Event::Returned(returned) | Event::Corrected(returned) if !returned.failed => {
                    hosts.remove(&returned.host);
                }
                Event::Returned(returned) if returned.value.as_str().is_some_and(|it| it.starts_with(UNDECIDED)) => {
                    undecided.insert(returned.host);
                }
                _ => {}
            }
        }
        Ok(Retry { of: jid, order, target, hosts, undecided, open })
    }

    /// By time, since `--jid` lets ids sort in any way.
    fn last_job(&self) -> Result<Jid, Fault> {
        let user = Origin::this_user().user;
        let is_own = |start: &JobStart| {
            start.parent.is_none()
                && start.eauth.is_none()
                && start.causes.is_empty()
                && start.user == user
                && start.master_id == self.config.id
        };
        let mut last = None;
        for Entry { time, event } in self.store.journal.starts()? {
            if let Event::Started(start) = event
                && is_own(&start)
            {
                last = last.max(Some((time, start.jid)));
            }
        }
        last.map(|(_, jid)| jid).ok_or_else(|| Fault::new(format!("the journal has no job that {user} started here")))
    }

    /// The target is tested again, so that the job never reaches a host that it was not meant for.
    pub async fn resolve_retry(
        self: &Arc<Self>,
        retry: &Retry,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Result<Targeted, Fault> {
        let mut targeted = self.resolve(retry.target.clone(), interrupt).await?;
        targeted.hosts.retain(|host| retry.hosts.contains(&host.id));
        targeted.undecided.retain(|(id, _)| retry.hosts.contains(id));
        for id in retry.undecided.iter().filter(|&id| targeted.ids().all(|kept| kept != id)) {
            tracing::warn!("{id} is left out: it has turned out not to match the target");
        }
        let accounted: HashSet<_> = targeted.ids().map(str::to_owned).chain(retry.undecided.clone()).collect();
        let why = format!("the target '{}' no longer matches this host; nothing was run", retry.target.expression);
        let gone = retry.hosts.iter().filter(|&id| !accounted.contains(id));
        targeted.undecided.extend(gone.map(|id| (id.clone(), why.clone())));
        let why = format!("job {} may have run here, and the host could not be asked; it is not run again", retry.of);
        let open = targeted.hosts.extract_if(.., |host| retry.open.contains(&host.id));
        targeted.undecided.extend(open.map(|host| (host.id, why.clone())));
        Ok(targeted)
    }
}

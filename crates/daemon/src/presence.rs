//! Probes the roster's hosts, and acts on each boot that is new to the store.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_functions::{Result, fail};
use brine_master::{Interrupt, Job, JobOptions, JobRequest, Target, TargetKind, on_blocking_thread};
use brine_roster::Host;
use brine_store::backlog::Backlog;
use brine_store::boots::Boots;
use brine_store::event::{Event, HostReturn, ReturnKind};
use brine_store::feed::Feed;
use brine_value::map;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::boot::Boot;
use crate::events::{About, SaltEvent};
use crate::metrics::Counts;
use crate::reactor::{Reactor, Source};
use crate::refusals::Refusals;
use crate::setup::{Setup, Setups};
use crate::startup::{Startup, only};
use crate::startup_request;

/// Hosts whose start has an effect are probed this often, if the config gives no interval.
const USUAL_INTERVAL: Duration = Duration::from_secs(60);
const LONGEST_BOOT_ID: usize = 256;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Hosts that are down hold their place until the timeout.
const PROBES_AT_ONCE: usize = 100;

fn start_tag(host: &str) -> String {
    format!("salt/minion/{host}/start")
}

pub struct Presence {
    pub boots: Arc<dyn Boots>,
    pub backlog: Arc<dyn Backlog>,
    /// The daemon began at this time.
    pub since: Instant,
    pub feed: Arc<dyn Feed>,
    pub startup: Startup,
    pub reactor: Arc<Reactor>,
    pub starts: Counts,
    pub stopping: CancellationToken,
}

impl Presence {
    pub async fn run(self: Arc<Self>, mut setups: Setups) {
        let slots = Arc::new(Semaphore::new(PROBES_AT_ONCE));
        let (mut probes, mut under_way, mut last_fault) = (JoinSet::new(), Vec::<(String, AbortHandle)>::new(), None);
        let refusals = Arc::new(Refusals::default());
        while !self.stopping.is_cancelled() {
            let setup = setups.borrow_and_update().clone();
            under_way.retain(|(_, task)| !task.is_finished());
            while probes.try_join_next().is_some() {}
            let watched = watched_hosts(&setup).await;
            let fault = watched.as_ref().err().cloned();
            if let Some(fault) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::warn!("cannot watch the hosts for starts: {fault}");
            }
            last_fault = fault;
            let busy: HashSet<_> = under_way.iter().map(|(id, _)| id.clone()).collect();
            for host in
                watched.into_iter().flatten().filter(|host| !busy.contains(&host.id) && !refusals.stands_against(host))
            {
                let refusals = refusals.clone();
                let (presence, setup, slots, id) = (self.clone(), setup.clone(), slots.clone(), host.id.clone());
                let probe = async move {
                    let (_slot, id) = (slots.acquire().await, host.id.clone());
                    if let Err(error) = presence.check(&setup, host, &refusals).await {
                        tracing::warn!("{id}: its start is left for the next probe: {error}");
                    }
                };
                under_way.push((id, probes.spawn(probe)));
            }
            let interval = setup.presence_interval.filter(|interval| !interval.is_zero()).unwrap_or(USUAL_INTERVAL);
            match timeout(interval, setups.changed()).await {
                Ok(Ok(())) => refusals.forget(),
                Ok(Err(_)) => return,
                Err(_) => {}
            }
        }
    }

    /// Records the boot last. If the daemon dies before, all is done again, and the keys keep it from running twice.
    async fn check(&self, setup: &Arc<Setup>, host: Host, refusals: &Refusals) -> Result<()> {
        let Some((id, last_job_age)) = probe(setup, host.clone(), refusals).await? else { return Ok(()) };
        if id.len() > LONGEST_BOOT_ID {
            fail!("it gave a boot id of {} bytes", id.len());
        }
        let (boots, boot) = (self.boots.clone(), Boot { host: host.id.clone(), id });
        let (store, name) = (boots.clone(), boot.host.clone());
        let last = on_blocking_thread(move || store.last(&name)).await?;
        if last.as_ref() == Some(&boot.id) || self.stopping.is_cancelled() {
            return Ok(());
        }
        let was_managed = last.is_none() && last_job_age.is_some_and(|age| age > self.since.elapsed());
        // The key tells a daemon which adopts this start that the host's last job was the startup states themselves.
        let (backlog, key) = (self.backlog.clone(), boot.key("is a start"));
        if !on_blocking_thread(
            move || if was_managed { backlog.has_key(&key) } else { backlog.take_key(&key).map(|_| true) },
        )
        .await?
        {
            tracing::info!("{}: it was managed in this boot already, so this is no start", boot.host);
            return on_blocking_thread(move || boots.record(&boot.host, &boot.id).map(drop)).await;
        }
        let tag = start_tag(&boot.host);
        let data = map! { "id" => &boot.host, "tag" => &tag, "data" => format!("Minion {} started", boot.host), "boot" => &boot.id };
        let event = Arc::new(SaltEvent::new(tag, data, About::Host(boot.host.clone())));
        self.startup.submit(&setup.master, host, &boot).await?;
        self.reactor.react(&event, Source::Start(&boot)).await?;
        if on_blocking_thread(move || boots.record(&boot.host, &boot.id)).await? {
            self.starts.count(if last.is_some() { "reboot" } else { "first" });
            tracing::info!("{}", event.tag);
            event.announce(&self.feed).await?;
        }
        Ok(())
    }
}

async fn watched_hosts(setup: &Setup) -> Result<Vec<Host>> {
    if setup.presence_interval == Some(Duration::ZERO) {
        return Ok(Vec::new());
    }
    let mut hosts = setup.master.select(Target::new("*", TargetKind::Glob), &JobOptions::default()).await?.hosts;
    if setup.presence_interval.is_none() {
        let has_states = |host: &Host| !matches!(startup_request::read(setup.master.config(), Some(host)), Ok(None));
        hosts.retain(|host| has_states(host) || setup.reactor.matches(&start_tag(&host.id)));
    }
    Ok(hosts)
}

/// Returns the boot of the host with the age of its last job in that boot, or `None` if the host does not answer or refuses.
async fn probe(setup: &Setup, host: Host, refusals: &Refusals) -> Result<Option<(String, Option<Duration>)>> {
    let mut job = Job::new(only(host.clone()), JobRequest::Probe { check: None }, watch::channel(Interrupt::None).1);
    job.job_options.timeout = Some(PROBE_TIMEOUT);
    let (watcher, mut entries) = mpsc::unbounded_channel();
    setup.master.run(job, watcher).await?;
    let mut found = None;
    while let Ok(entry) = entries.try_recv() {
        match entry.event {
            Event::Reached { boot, .. } => found = Some((boot, None)),
            Event::LastJob { age, .. } => found = found.map(|(boot, _)| (boot, Some(age))),
            Event::Returned(HostReturn { kind: ReturnKind::Refused, value, .. }) => {
                let has_password = host.passwd.is_some()
                    || host.sudo_passwd.is_some()
                    || setup.master.config().keys.ssh_passwd.is_some();
                refusals.record(host, has_password, &value.to_string());
                break;
            }
            _ => {}
        }
    }
    Ok(found)
}

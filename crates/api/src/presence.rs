//! Probes the roster's hosts, and acts on each boot that is new to the store.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Result, fail};
use brine_master::{Interrupt, Job, JobOptions, JobRequest, Target, TargetKind, Targeted, on_blocking_thread};
use brine_roster::Host;
use brine_store::event::Event;
use brine_value::map;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use crate::daemon::Daemon;
use crate::events::{About, SaltEvent};
use crate::metrics::Counter;
use crate::setup::Setup;
use crate::{reactor, startup};

/// For hosts whose start has an effect, if the config gives no interval.
const USUAL_INTERVAL: Duration = Duration::from_secs(60);
const LONGEST_BOOT_ID: usize = 256;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Hosts that are down hold their place until the timeout.
const PROBES_AT_ONCE: usize = 100;

/// One boot of one host.
#[derive(Clone)]
pub struct Boot {
    pub host: String,
    pub id: String,
}

impl Boot {
    /// The backlog's key for what `cause` does about it.
    pub fn key(&self, cause: &str) -> String {
        format!("boot {:?} {:?} {cause}", self.host, self.id)
    }
}

pub fn only(host: Host) -> Targeted {
    Targeted { target: Target::new(&host.id, TargetKind::List), hosts: vec![host], undecided: Vec::new() }
}

fn start_tag(host: &str) -> String {
    format!("salt/minion/{host}/start")
}

pub async fn watch(daemon: Arc<Daemon>) {
    let slots = Arc::new(Semaphore::new(PROBES_AT_ONCE));
    let (mut probes, mut under_way, mut last_fault) =
        (JoinSet::new(), Vec::<(String, AbortHandle)>::new(), String::new());
    while !daemon.stopping.is_cancelled() {
        let setup = daemon.setup();
        under_way.retain(|(_, task)| !task.is_finished());
        while probes.try_join_next().is_some() {}
        match watched_hosts(&setup).await {
            Ok(hosts) => {
                let busy: HashSet<_> = under_way.iter().map(|(id, _)| id.clone()).collect();
                for host in hosts.into_iter().filter(|host| !busy.contains(&host.id)) {
                    let (daemon, setup, slots, id) = (daemon.clone(), setup.clone(), slots.clone(), host.id.clone());
                    let probe = async move {
                        let (_slot, id) = (slots.acquire().await, host.id.clone());
                        if let Err(error) = check(&daemon, &setup, host).await {
                            tracing::warn!("{id}: its start is left for the next probe: {error}");
                        }
                    };
                    under_way.push((id, probes.spawn(probe)));
                }
                last_fault.clear();
            }
            Err(error) if error.to_string() == last_fault => {}
            Err(error) => {
                last_fault = error.to_string();
                tracing::warn!("cannot watch the hosts for starts: {error}");
            }
        }
        let interval = setup.presence_interval.filter(|interval| !interval.is_zero()).unwrap_or(USUAL_INTERVAL);
        let (due, mut is_reloaded) = (Instant::now() + interval, false);
        while !is_reloaded && Instant::now() < due {
            sleep_until(due.min(Instant::now() + Duration::from_secs(1))).await;
            is_reloaded = !Arc::ptr_eq(&setup, &daemon.setup());
        }
    }
}

async fn watched_hosts(setup: &Setup) -> Result<Vec<Host>> {
    if setup.presence_interval == Some(Duration::ZERO) {
        return Ok(Vec::new());
    }
    let mut hosts = setup.master.select(Target::new("*", TargetKind::Glob), &JobOptions::default()).await?.hosts;
    if setup.presence_interval.is_none() {
        let has_states = |host: &Host| !matches!(startup::order(setup.master.config(), Some(host)), Ok(None));
        hosts.retain(|host| has_states(host) || setup.reactor.matches(&start_tag(&host.id)));
    }
    Ok(hosts)
}

/// `None` if the host does not answer.
async fn probe(setup: &Setup, host: Host) -> Result<Option<String>> {
    let mut job = Job::new(only(host), JobRequest::Probe { check: None }, watch::channel(Interrupt::None).1);
    job.job_options.timeout = Some(PROBE_TIMEOUT);
    let (watcher, mut entries) = mpsc::unbounded_channel();
    setup.master.run(job, watcher).await?;
    let mut events = std::iter::from_fn(|| entries.try_recv().ok()).map(|entry| entry.event);
    Ok(events.find_map(|event| if let Event::Reached { boot, .. } = event { Some(boot) } else { None }))
}

/// The boot is recorded last. If the daemon dies before, all is done again, and the keys keep it from running twice.
async fn check(daemon: &Daemon, setup: &Arc<Setup>, host: Host) -> Result<()> {
    let Some(id) = probe(setup, host.clone()).await? else { return Ok(()) };
    if id.len() > LONGEST_BOOT_ID {
        fail!("it gave a boot id of {} bytes", id.len());
    }
    let (boots, boot) = (daemon.store.boots.clone(), Boot { host: host.id.clone(), id });
    let (store, name) = (boots.clone(), boot.host.clone());
    let last = on_blocking_thread(move || store.last(&name)).await?;
    if last.as_ref() == Some(&boot.id) || daemon.stopping.is_cancelled() {
        return Ok(());
    }
    let tag = start_tag(&boot.host);
    let data = map! { "id" => &boot.host, "tag" => &tag, "data" => format!("Minion {} started", boot.host), "boot" => &boot.id };
    let event = Arc::new(SaltEvent::new(tag, data, About::Host(boot.host.clone())));
    startup::submit(daemon, setup, host, &boot).await?;
    reactor::react(daemon, setup, &event, Some(&boot)).await?;
    if on_blocking_thread(move || boots.record(&boot.host, &boot.id)).await? {
        daemon.metrics.count(Counter::HostStarts, if last.is_some() { "reboot" } else { "first" });
        tracing::info!("{}", event.tag);
        event.announce(daemon).await?;
    }
    Ok(())
}

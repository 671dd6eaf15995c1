//! Runs the backlog. A daemon claims hosts only while it has room, so that several share a big job.

use std::collections::HashSet;
use std::time::Duration;

use brine_master::on_blocking_thread;
use brine_store::event::{Event, JobStart};
use brine_store::journal::Entry;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::backlog::start_claimed;
use crate::setup::Setups;
use crate::startup::Startup;

/// Nobody announces that another daemon has died.
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub async fn run(
    setups: Setups,
    mut changes: watch::Receiver<()>,
    startup: Startup,
    work: TaskTracker,
    stopping: CancellationToken,
) {
    // The hosts that are being worked on, as opposed to waited for.
    let (busy, mut busy_now) = watch::channel(0_usize);
    while !stopping.is_cancelled() {
        let master = setups.borrow().master.clone();
        let limit = master.config().max_procs;
        let room = limit.saturating_sub(*busy_now.borrow_and_update());
        changes.mark_unchanged();
        let backlog = master.store().backlog.clone();
        let claimed = if room == 0 { Ok(Vec::new()) } else { on_blocking_thread(move || backlog.claim(room)).await };
        let shares = claimed.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        let may_be_more = shares.iter().map(|share| share.hosts.len()).sum::<usize>() >= room;
        for share in shares {
            let (start, hosts) = (share.submission.start.clone(), share.hosts.iter().cloned().collect::<HashSet<_>>());
            if share.is_adopted {
                tracing::info!("taking over job {} on {} hosts", start.jid, hosts.len());
            }
            busy.send_modify(|busy| *busy += hosts.len());
            let (watcher, entries) = mpsc::unbounded_channel();
            work.spawn(start_claimed(&master, share, watcher).await);
            work.spawn(follow(startup.clone(), start, hosts, busy.clone(), entries));
        }
        drop(master);
        tokio::select! {
            Ok(()) = changes.changed() => {}
            _ = busy_now.wait_for(|&busy| busy < limit), if may_be_more => {}
            () = tokio::time::sleep(LOOK_EVERY) => {}
            () = stopping.cancelled() => {}
        }
    }
}

async fn follow(
    startup: Startup,
    start: JobStart,
    mut working: HashSet<String>,
    busy: watch::Sender<usize>,
    mut entries: mpsc::UnboundedReceiver<Entry>,
) {
    // A runner only waits for the jobs that it starts.
    if start.function.starts_with("runner.") {
        busy.send_modify(|busy| *busy -= working.drain().count());
    }
    while let Some(Entry { event, .. }) = entries.recv().await {
        let before = working.len();
        match &event {
            Event::Waiting { host, .. } => drop(working.remove(host)),
            Event::Reached { host, .. } => drop(working.insert(host.clone())),
            Event::Returned(returned) => drop(working.remove(&returned.host)),
            _ => continue,
        }
        busy.send_modify(|busy| *busy = *busy + working.len() - before);
        if let Event::Returned(returned) = event {
            startup.note_return(&start, returned).await;
        }
    }
    busy.send_modify(|busy| *busy -= working.len());
}

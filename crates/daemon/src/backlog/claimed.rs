//! Running the hosts that this daemon has claimed, whether they are new or were left by another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Args, Result, fail};
use brine_store::backlog::{ClaimedHosts, Submission};
use brine_value::Value;
use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;

use super::stored::Stored;
use brine_master::on_blocking_thread;
use brine_master::{FromBacklog, Launched, Outcome, Recorder};
use brine_master::{Interrupt, Job, JobRequest, Master, Target, TargetKind, Targeted};
use brine_store::event::{Event, Jid, JobStart, ReturnKind};
use brine_store::journal::Entry;

/// A host keeps a job's record for a day. Near that age, a missing record no longer shows that the job never began.
const RECORDS_TRUSTED_FOR: Duration = Duration::from_secs(20 * 60 * 60);
/// How long a job for one boot waits for its host to answer again, and how often it tries.
const BOOT_AWAITED_FOR: Duration = Duration::from_secs(60 * 60);
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

/// What a journal says of the hosts of an adopted share.
#[derive(Default)]
struct Past {
    returned: HashSet<String>,
    reached: brine_master::Deliveries,
}

/// Takes the share's places in the queue, so that shares which are started in order run in order. What it returns
/// runs the share to its end, and tells `watcher` of all but its start and its end.
pub async fn start_claimed(
    master: &Arc<Master>,
    ClaimedHosts { submission: Submission { start, order }, hosts, is_adopted, log }: ClaimedHosts,
    watcher: UnboundedSender<Entry>,
) -> impl Future<Output = ()> + use<> {
    let (inner_watcher, mut entries) = mpsc::unbounded_channel();
    let past = if is_adopted { recall(master, &start.jid).await } else { Past::default() };
    let mut left: HashSet<_> = hosts.iter().filter(|&host| !past.returned.contains(host)).cloned().collect();
    let recorder = Arc::new(Recorder::new(Some(log), inner_watcher));
    let claimed = Claimed { master: master.clone(), start, order, past, is_adopted, recorder };
    let mut next = claimed.launch(&left).await;
    async move {
        let began = tokio::time::Instant::now();
        loop {
            let mut running = std::pin::pin!(claimed.run(next));
            let mut pass_on = |entry: Entry| {
                if let Event::Returned(returned) = &entry.event {
                    left.remove(&returned.host);
                }
                let _ = watcher.send(entry);
            };
            loop {
                tokio::select! {
                    biased;
                    Some(entry) = entries.recv() => pass_on(entry),
                    () = &mut running => break,
                }
            }
            std::iter::from_fn(|| entries.try_recv().ok()).for_each(pass_on);
            if left.is_empty() {
                break;
            }
            for host in &left {
                let _ = watcher
                    .send(Entry { time: Timestamp::now(), event: Event::Waiting { host: host.clone(), holder: None } });
            }
            tokio::time::sleep(BETWEEN_TRIES).await;
            next = if began.elapsed() < BOOT_AWAITED_FOR {
                claimed.launch(&left).await
            } else {
                let lost =
                    || Outcome { kind: ReturnKind::Unreachable, ..Outcome::error("the host did not answer again") };
                left.iter().for_each(|host| claimed.recorder.record(lost().of(host)));
                Next::Nothing
            };
        }
        claimed.finish(hosts).await;
    }
}

/// Nothing is begun on a guess, so this waits for the store.
async fn recall(master: &Master, jid: &Jid) -> Past {
    let (journal, jid) = (master.store().journal.clone(), jid.clone());
    let mut past = Past::default();
    for Entry { event, .. } in insist(move || journal.read(&jid, usize::MAX)).await.into_iter().flatten() {
        past.reached.note(&event);
        if let Event::Returned(returned) = event {
            past.returned.insert(returned.host);
        }
    }
    past
}

async fn insist<T: Send + 'static>(call: impl Fn() -> Result<T> + Clone + Send + 'static) -> T {
    loop {
        match on_blocking_thread(call.clone()).await {
            Ok(answer) => return answer,
            Err(error) => tracing::warn!("{error}; trying again"),
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}

/// A share that this daemon is running.
struct Claimed {
    master: Arc<Master>,
    start: JobStart,
    order: Value,
    past: Past,
    is_adopted: bool,
    recorder: Arc<Recorder>,
}

enum Next {
    Nothing,
    HostJob(Box<Launched>),
    Runner(String, Args),
}

impl Claimed {
    async fn launch(&self, hosts: &HashSet<String>) -> Next {
        if hosts.is_empty() {
            return Next::Nothing;
        }
        self.try_launch(hosts).await.unwrap_or_else(|error| {
            hosts.iter().for_each(|host| self.recorder.record(Outcome::error(&error).of(host)));
            Next::Nothing
        })
    }

    async fn try_launch(&self, ids: &HashSet<String>) -> Result<Next> {
        let stored = Stored::read(&self.order)?;
        let (order, Stored { accepted, is_runner, job_options, boot, undecided, .. }) = (stored.order()?, stored);
        let leaves_no_record = is_runner || matches!(order, JobRequest::Raw(_));
        if self.is_adopted && (leaves_no_record || accepted < Timestamp::now() - RECORDS_TRUSTED_FOR) {
            fail!("the daemon that had this job ended first; its outcome is unknown, and it is not run again");
        }
        let order = match order {
            JobRequest::Call { function, args } if is_runner => return Ok(Next::Runner(function, args)),
            order => order,
        };
        let mut hosts =
            self.master.listed(brine_roster::Target::List(ids.iter().cloned().collect()), &job_options).await?;
        let mut undecided: HashMap<_, _> = undecided.into_iter().filter(|(id, _)| ids.contains(id)).collect();
        let listed: HashSet<_> = hosts.iter().map(|host| &host.id).collect();
        let gone = ids.iter().filter(|id| !listed.contains(id));
        undecided.extend(gone.map(|id| (id.clone(), "the host is no longer in the roster".into())));
        hosts.retain(|host| ids.contains(&host.id) && !undecided.contains_key(&host.id));
        let target = Target::new(&self.start.target, TargetKind::List);
        let targeted = Targeted { target, hosts, undecided: undecided.into_iter().collect() };
        let mut job = Job::new(targeted, order, watch::channel(Interrupt::None).1);
        let reached = self.past.reached.clone();
        (job.job_options, job.from_backlog) = (job_options, Some(FromBacklog { reached, boot }));
        Ok(Next::HostJob(self.master.launch(job, self.start.jid.clone(), self.recorder.clone()).await.into()))
    }

    async fn run(&self, next: Next) {
        match next {
            Next::Nothing => {}
            Next::HostJob(launched) => launched.run_on_all_hosts().await,
            Next::Runner(name, args) => {
                brine_orchestrate::run_accepted(&self.master, self.start.clone(), name, args, self.recorder.clone())
                    .await
            }
        }
    }

    async fn finish(self, hosts: Vec<String>) {
        let Self { master, start, recorder, .. } = self;
        drop(recorder);
        insist(move || master.store().backlog.finish(&start, &hosts).map(|()| master.prune_journal())).await;
    }
}

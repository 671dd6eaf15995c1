//! A job's life. The command line and every other caller build a [`Job`] and hand it to [`Master::run`].

mod attempt;
mod connections;
mod conversation;
mod machine;
mod parcel;
mod pre_flight;
mod prepare;
mod reach;
mod recorder;
mod results;
mod task;
mod visit;

use std::collections::HashMap;
use std::sync::Arc;

use brine_functions::{Error, Result, fail};
use brine_roster::Host;
use brine_session::Ticket;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

pub(crate) use self::connections::Connections;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::results::{Outcome, Results};
pub(crate) use self::task::JOB_FUNCTIONS;
pub use self::task::Order;
use self::task::Task;
use crate::Master;
use crate::event::{Event, Jid, JobStart};
use crate::journal::{Entry, JobLog};
use crate::mine::JobMine;
use crate::sources::Sources;
use crate::targeting::Targeted;

/// How firmly the user has asked for a job to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    #[default]
    None,
    /// Let the running states finish, and start no other.
    Stop,
    Kill,
}

pub struct Job {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    targeted: Targeted,
    order: Order,
    interrupt: watch::Receiver<Interrupt>,
    /// The job of which this one is a step, and the connections that its steps share.
    pub(crate) parent: Option<(Jid, Arc<Connections>)>,
}

impl Job {
    pub fn new(targeted: Targeted, order: Order, interrupt: watch::Receiver<Interrupt>) -> Self {
        Self { jid: None, targeted, order, interrupt, parent: None }
    }
}

/// What all the hosts of a job have in common.
struct Shared {
    master: Arc<Master>,
    jid: Jid,
    function: String,
    sources: Sources,
    mine: Arc<JobMine>,
    slots: Arc<Semaphore>,
    recorder: Recorder,
    connections: Option<Arc<Connections>>,
    interrupt: watch::Receiver<Interrupt>,
}

impl Shared {
    /// Ends when the interruption is firmer than `level`.
    async fn interrupted_beyond(&self, level: Interrupt) -> Interrupt {
        let firmer = self.interrupt.clone().wait_for(|&now| now > level).await.map(|now| *now);
        match firmer {
            Ok(now) => now,
            Err(_) => std::future::pending().await,
        }
    }

    /// `None` if the interruption reaches `level` first.
    async fn unless_interrupted<T>(&self, level: Interrupt, work: impl Future<Output = T>) -> Option<T> {
        let below = if level == Interrupt::Kill { Interrupt::Stop } else { Interrupt::None };
        tokio::select! {
            biased;
            _ = self.interrupted_beyond(below) => None,
            done = work => Some(done),
        }
    }
}

impl Master {
    /// Runs `job` to its end on every host. Its events go to its journal and to `watcher`, with exactly one return
    /// for each host. An error means that no host was touched.
    pub async fn run(self: &Arc<Self>, job: Job, watcher: UnboundedSender<Entry>) -> Result<()> {
        let Job { jid, parent, targeted, order, interrupt } = job;
        let is_probe = matches!(order, Order::Probe { .. });
        let (jid, log) = self.begin(jid, !is_probe && !matches!(order, Order::Mine(_)))?;
        let (parent, connections) = parent.unzip();
        let slots = if is_probe { usize::MAX } else { self.config.max_procs };
        let shared = Arc::new(Shared {
            master: self.clone(),
            jid: jid.clone(),
            function: order.function().to_owned(),
            sources: Sources::new(self.site.clone()),
            mine: JobMine::new(self.clone(), Handle::current(), interrupt.clone()),
            slots: Semaphore::new(slots.min(Semaphore::MAX_PERMITS)).into(),
            recorder: Recorder::new(log, watcher),
            connections,
            interrupt,
        });
        let Targeted { target, hosts, undecided } = targeted;
        let ids: Vec<_> = hosts.iter().map(|host| host.id.clone()).collect();
        shared.recorder.record(Event::Started(JobStart {
            jid,
            function: shared.function.clone(),
            arguments: order.arguments(),
            target: target.expression,
            target_type: target.kind.name().into(),
            hosts: ids.iter().chain(undecided.iter().map(|(id, _)| id)).cloned().collect(),
            user: crate::user_name(),
            master_id: self.config.id.clone(),
            pid: std::process::id(),
            parent,
            causes: Vec::new(),
        }));
        undecided.iter().for_each(|(id, cause)| shared.conclude(id, Outcome::error(cause)));
        match self.line_up(&shared.jid, order, &ids).await {
            Ok((task, tickets)) => visit_all(&shared, task.into(), hosts, tickets).await,
            Err(error) => ids.iter().for_each(|id| shared.conclude(id, Outcome::error(&error))),
        }
        shared.recorder.record(Event::Ended);
        self.prune_journal();
        Ok(())
    }

    pub(crate) fn prune_journal(&self) {
        if let Some(Err(error)) = self.config.keep_jobs.map(|age| self.store.journal.prune(age)) {
            tracing::warn!("{error}");
        }
    }

    pub(crate) fn begin(&self, given: Option<Jid>, is_journaled: bool) -> Result<(Jid, Option<Box<dyn JobLog>>)> {
        if !is_journaled {
            return Ok((given.unwrap_or_else(Jid::now), None));
        }
        loop {
            let jid = given.clone().unwrap_or_else(Jid::now);
            match self.store.journal.begin(&jid)? {
                Some(log) => return Ok((jid, Some(log))),
                None if given.is_some() => fail!("job {jid} exists already, and is not run again"),
                // Another job began in the same microsecond.
                None => {}
            }
        }
    }

    async fn line_up(&self, jid: &Jid, order: Order, hosts: &[String]) -> Result<(Task, Vec<Ticket>)> {
        let task = Task::new(order)?;
        if !task.takes_turn() {
            return Ok((task, Vec::new()));
        }
        let tickets = self.queue()?.join(jid.as_str(), hosts).await;
        Ok((task, tickets.map_err(|error| Error::new(error.to_string()))?))
    }
}

async fn visit_all(shared: &Arc<Shared>, task: Arc<Task>, hosts: Vec<Host>, tickets: Vec<Ticket>) {
    let (mut visits, mut tickets) = (JoinSet::new(), tickets.into_iter());
    let mut names = HashMap::new();
    for host in hosts {
        let id = host.id.clone();
        names.insert(visits.spawn(visit::visit(shared.clone(), task.clone(), host.into(), tickets.next())).id(), id);
    }
    while let Some(visited) = visits.join_next().await {
        if let Some(id) = visited.err().and_then(|panic| names.get(&panic.id())) {
            shared.conclude(id, Outcome::error("brine met an internal error; the job's outcome here is unknown"));
        }
    }
}

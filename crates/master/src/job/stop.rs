//! Brings together the ways in which a job is told to end: its caller's interruption, `jobs.cancel` and its timeout.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use brine_store::control::{Cancellation, Control};
use brine_store::event::Jid;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::blocking::on_blocking_thread;

pub const INTERRUPTED: &str = "the job was interrupted";
pub const CANCELLED: &str = "the job was cancelled";
/// A process asks the store this often whether any of its jobs has been cancelled.
const POLL: Duration = Duration::from_secs(1);
/// After a kill, the master tries for this long to reach a host that has the work.
const KILL_DELIVERY: Duration = Duration::from_secs(5);

/// Says how firmly a job has been asked to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    #[default]
    None,
    /// Let the running states finish, and start no other.
    Stop,
    Kill,
}

impl From<Cancellation> for Interrupt {
    fn from(cancellation: Cancellation) -> Self {
        match cancellation {
            Cancellation::Stop => Self::Stop,
            Cancellation::Kill => Self::Kill,
        }
    }
}

#[derive(Default)]
struct Signal {
    level: watch::Sender<Interrupt>,
    cause: OnceLock<String>,
    killed_at: OnceLock<Instant>,
}

impl Signal {
    fn raise(&self, level: Interrupt, cause: &str) {
        if level > *self.level.borrow() {
            self.cause.get_or_init(|| cause.to_owned());
            self.level.send_modify(|now| *now = level.max(*now));
        }
    }
}

/// Tells one job when to end, and why.
pub struct Stop {
    signal: Arc<Signal>,
    _tasks: JoinSet<()>,
}

impl Stop {
    /// Follows `interrupt`, and kills the job after `timeout`. Call it inside the runtime.
    pub fn new(mut interrupt: watch::Receiver<Interrupt>, timeout: Option<Duration>) -> Self {
        let (signal, mut tasks) = (Arc::<Signal>::default(), JoinSet::new());
        signal.raise(*interrupt.borrow_and_update(), INTERRUPTED);
        let raised = signal.clone();
        tasks.spawn(async move {
            while interrupt.changed().await.is_ok() {
                raised.raise(*interrupt.borrow_and_update(), INTERRUPTED);
            }
        });
        const TIMED_OUT: &str = "the job ran out of time (job_timeout)";
        let raised = signal.clone();
        match timeout {
            Some(Duration::ZERO) => signal.raise(Interrupt::Kill, TIMED_OUT),
            Some(timeout) => drop(tasks.spawn(async move {
                sleep(timeout).await;
                raised.raise(Interrupt::Kill, TIMED_OUT);
            })),
            None => {}
        }
        Self { signal, _tasks: tasks }
    }

    pub fn interrupt(&self) -> watch::Receiver<Interrupt> {
        self.signal.level.subscribe()
    }

    pub fn level(&self) -> Interrupt {
        *self.signal.level.borrow()
    }

    /// Returns the first reason for which the job was told to end.
    pub fn cause(&self) -> &str {
        self.signal.cause.get().map_or(INTERRUPTED, String::as_str)
    }

    pub(super) fn raise(&self, level: Interrupt, cause: &str) {
        self.signal.raise(level, cause);
    }

    /// Ends when the job has been told to end more firmly than `level`.
    pub(super) async fn beyond(&self, level: Interrupt) -> Interrupt {
        self.interrupt().wait_for(|&now| now > level).await.map_or(Interrupt::Kill, |now| *now)
    }

    /// Ends when there is no more point in connecting. A host that has the work must first hear of the kill.
    pub(super) async fn gives_up(&self, is_sent: bool) {
        self.beyond(if is_sent { Interrupt::Stop } else { Interrupt::None }).await;
        if is_sent {
            tokio::time::sleep_until(*self.signal.killed_at.get_or_init(Instant::now) + KILL_DELIVERY).await;
        }
    }

    /// Runs `work`, and returns `None` if the job is told to end first.
    pub(super) async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.beyond(Interrupt::None) => None,
            done = work => Some(done),
        }
    }
}

/// Asks the store about all the jobs of a process at once, for as long as there are any.
#[derive(Default)]
pub struct Cancellations {
    /// `None` while no task is polling.
    watched: Mutex<Option<HashMap<Jid, Vec<Weak<Signal>>>>>,
}

impl Cancellations {
    /// Makes a cancellation of `jid` raise `stop`. Call it inside the runtime.
    pub fn watch(self: &Arc<Self>, control: &Arc<dyn Control>, jid: &Jid, stop: &Stop) {
        let mut watched = self.watched.lock();
        if watched.is_none() {
            tokio::spawn(self.clone().poll(control.clone()));
        }
        watched.get_or_insert_default().entry(jid.clone()).or_default().push(Arc::downgrade(&stop.signal));
    }

    async fn poll(self: Arc<Self>, control: Arc<dyn Control>) {
        loop {
            sleep(POLL).await;
            let Some(jids) = self.running() else { return };
            self.look(control.clone(), jids).await;
        }
    }

    /// Forgets the jobs that have ended, and returns the others if there are any.
    fn running(&self) -> Option<Vec<Jid>> {
        let mut watched = self.watched.lock();
        watched.as_mut()?.retain(|_, signals| signals.iter().any(|signal| signal.strong_count() > 0));
        watched.take_if(|jobs| jobs.is_empty());
        Some(watched.as_ref()?.keys().cloned().collect())
    }

    /// Raises those of `jids` that have been cancelled. A store that is away is asked again at the next poll.
    pub async fn look(&self, control: Arc<dyn Control>, jids: Vec<Jid>) {
        for (jid, cancellation) in on_blocking_thread(move || control.cancellations(&jids)).await.unwrap_or_default() {
            let watched = self.watched.lock();
            let signals = watched.iter().filter_map(|jobs| jobs.get(&jid)).flatten();
            signals.filter_map(Weak::upgrade).for_each(|signal| signal.raise(cancellation.into(), CANCELLED));
        }
    }
}

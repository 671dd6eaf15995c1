//! The queue in a folder that the processes of a master share.
//!
//! Each process has one worker thread, which alone touches the folder. It changes the lines in *rounds*: under a
//! flock it opens the database, edits it and closes it again. Rounds are dear, so a waiter makes none while it waits.
//! Whoever frees a host promotes the next in line, posts the contested lines on a board, and rings that waiter's bell.

mod bell;
mod clock;
mod line;
mod owner;
mod store;
mod worker;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use self::bell::Bell;
use self::owner::Owner;
use self::store::Store;
use self::worker::{Applicant, Request, Worker};
use crate::ticket::QueueStatus;
use crate::{Claim, Error, Queue, Reply, Session, Ticket};

/// The format's version. Other versions keep to their own folders; the lock on each host still keeps their jobs apart.
const FORMAT: &str = "v1";

#[derive(Debug, Clone)]
pub struct Settings {
    pub master_id: String,
    /// How long a dead holder keeps its host: `ssh_session_grace_time`.
    pub grace_time: Duration,
    /// How long a holder that does not refresh its timestamp keeps its host: `ssh_max_pid_wait`.
    pub max_pid_wait: Duration,
}

impl Settings {
    pub fn new(master_id: impl Into<String>) -> Self {
        Self { master_id: master_id.into(), grace_time: Duration::from_secs(3), max_pid_wait: Duration::from_secs(600) }
    }
}

/// Share one among all the jobs of a process. Dropping it gives up every ticket and turn that came from it.
pub struct SessionCache {
    mailbox: Mailbox,
    next_ticket: AtomicU64,
    worker: Option<JoinHandle<()>>,
}

#[derive(Clone)]
struct Mailbox {
    requests: mpsc::Sender<Request>,
    bell: Arc<Bell>,
}

impl Mailbox {
    /// A request to a worker that has stopped is dropped, and its sender sees [`Error::Closed`].
    fn post(&self, request: Request) {
        let _ = self.requests.send(request);
        self.bell.ring();
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<Result<T, Error>>) -> Request) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.post(request(reply));
        answer.await.map_err(|_| Error::Closed)?
    }
}

impl SessionCache {
    /// Makes `folder` if need be.
    pub fn open(folder: &Path, settings: Settings) -> Result<Self, Error> {
        let folder = folder.join(FORMAT);
        let open = || {
            let store = Store::create(folder.clone())?;
            let owner = Owner::this_process(&settings.master_id)?;
            let bell = Arc::new(Bell::install(store.bell_of(&owner))?);
            let (requests, inbox) = mpsc::channel();
            let worker = Worker::new(store, owner, settings, Arc::clone(&bell));
            let worker = std::thread::Builder::new().name("session".into()).spawn(move || worker.serve(&inbox))?;
            Ok(Self { mailbox: Mailbox { requests, bell }, next_ticket: AtomicU64::new(0), worker: Some(worker) })
        };
        open().map_err(|cause| cache_error(folder.clone(), cause))
    }
}

impl Queue for SessionCache {
    fn join<'a>(&'a self, job: &'a str, hosts: &'a [String]) -> Reply<'a, Vec<Ticket>> {
        Box::pin(async move {
            let line_up = |host: &String| {
                let number = self.next_ticket.fetch_add(1, Ordering::Relaxed);
                // The worker replaces this standing before it replies.
                let (standing, news) = watch::channel(QueueStatus::Failed(Error::Closed));
                let mailbox = self.mailbox.clone();
                let ticket = Ticket::new(news, move || mailbox.post(Request::Leave(number)));
                (ticket, (number, Applicant { host: host.clone(), job: job.to_owned(), standing }))
            };
            let (tickets, applicants) = hosts.iter().map(line_up).unzip();
            self.mailbox.ask(|reply| Request::Join(applicants, reply)).await?;
            Ok(tickets)
        })
    }

    fn list(&self) -> Reply<'_, Vec<Session>> {
        Box::pin(self.mailbox.ask(Request::List))
    }

    fn release<'a>(&'a self, host: &'a str) -> Reply<'a, Option<Claim>> {
        Box::pin(self.mailbox.ask(|reply| Request::Release(host.to_owned(), reply)))
    }

    fn flush(&self) -> Reply<'_, ()> {
        Box::pin(self.mailbox.ask(Request::Flush))
    }
}

impl Drop for SessionCache {
    fn drop(&mut self) {
        self.mailbox.post(Request::Stop);
        if let Some(worker) = self.worker.take() {
            let _ = worker.join();
        }
    }
}

fn cache_error(folder: PathBuf, cause: io::Error) -> Error {
    Error::Cache { folder, cause: Arc::new(cause) }
}

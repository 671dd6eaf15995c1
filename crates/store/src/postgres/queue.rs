//! The queue in `brine.place`. One task keeps all the places of a process, in *rounds* of one statement: it says which
//! places it wants, and learns who holds the hosts that it waits for. Whoever frees a host wakes the next in line.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use brine_session::{Claim, Error, Queue, QueueStatus, Reply, Session, Ticket};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};

use super::Postgres;
use super::body::text;
use super::database::{Database, RETRY_PAUSE, Statement, Trouble};
use super::notifications::Notifications;

/// How often a waiter looks whether the holder's time is up.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

type Answer = oneshot::Sender<Result<(), Error>>;

pub enum Request {
    Join(Vec<(i64, Place)>, Answer),
    Leave(i64),
    Flush(Answer),
    /// Gives up every place.
    Close(Answer),
}

pub struct Place {
    host: String,
    job: String,
    standing: watch::Sender<QueueStatus>,
    is_in_line: bool,
}

impl Place {
    fn waits(&self) -> bool {
        !matches!(*self.standing.borrow(), QueueStatus::Holding)
    }
}

fn claim(master: String, pid: i64, job: String, micros: i64) -> Claim {
    Claim { master, pid: pid as u32, job, since: SystemTime::UNIX_EPOCH + Duration::from_micros(micros as u64) }
}

fn failure(error: brine_error::Error) -> Error {
    Error::Store(error.to_string())
}

/// Adds the two values by which a holder loses its host.
fn with_rules(statement: Statement, database: &Database) -> Statement {
    let rules = &database.settings.queue;
    // A process that is suspended keeps its connections, and must not keep an idle host as well.
    let silence = rules.max_pid_wait.min(database.settings.lease + rules.grace_time);
    statement.bind(rules.grace_time.as_secs_f64()).bind(silence.as_secs_f64())
}

impl Postgres {
    async fn ask(&self, request: impl FnOnce(Answer) -> Request) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        let _ = self.queue_task.send(request(reply));
        answer.await.map_err(|_| Error::Closed)?
    }

    /// Each place with its id and its host, by host and in order.
    async fn lines(&self, evicted: Option<i64>) -> Result<Vec<(i64, String, Claim)>, Error> {
        // If that fails, this waits for the database and says why.
        let _ = self.ask(Request::Flush).await;
        let sql = "SELECT id, host, master, pid, job, micros FROM brine.lines($1, $2, $3, $4) ORDER BY host, id";
        let statement = with_rules(Statement::new(sql).bind(self.database.me).bind(evicted), &self.database);
        let rows = self.database.runtime.spawn(self.database.clone().persist(statement)).await;
        let place = |(id, host, master, pid, job, micros)| (id, text(host), claim(master, pid, job, micros));
        Ok(rows.map_err(|_| Error::Closed)?.map_err(failure)?.into_iter().map(place).collect())
    }
}

impl Queue for Postgres {
    fn join<'a>(&'a self, job: &'a str, hosts: &'a [String]) -> Reply<'a, Vec<Ticket>> {
        Box::pin(async move {
            let line_up = |host: &String| {
                let number = self.next_ticket.fetch_add(1, Ordering::Relaxed);
                // The usher replaces this standing before it replies.
                let (standing, news) = watch::channel(QueueStatus::Failed(Error::Closed));
                let queue_task = self.queue_task.clone();
                let ticket = Ticket::new(news, move || drop(queue_task.send(Request::Leave(number))));
                (ticket, (number, Place { host: host.clone(), job: job.to_owned(), standing, is_in_line: false }))
            };
            let (tickets, places) = hosts.iter().map(line_up).unzip();
            self.ask(|reply| Request::Join(places, reply)).await?;
            Ok(tickets)
        })
    }

    fn list(&self) -> Reply<'_, Vec<Session>> {
        Box::pin(async move {
            let mut sessions: Vec<Session> = Vec::new();
            for (_, host, claim) in self.lines(None).await? {
                match sessions.last_mut() {
                    Some(session) if session.host == host => session.waiting.push(claim),
                    _ => sessions.push(Session { host, holder: claim, waiting: Vec::new() }),
                }
            }
            Ok(sessions)
        })
    }

    /// In two steps, so that a statement that is sent twice cannot release the next holder too.
    fn release<'a>(&'a self, host: &'a str) -> Reply<'a, Option<Claim>> {
        Box::pin(async move {
            let first = self.lines(None).await?.into_iter().find(|(_, held, _)| held == host);
            let Some((place, _, holder)) = first else { return Ok(None) };
            self.lines(Some(place)).await?;
            Ok(Some(holder))
        })
    }

    fn flush(&self) -> Reply<'_, ()> {
        Box::pin(self.ask(Request::Flush))
    }
}

pub struct QueueTask {
    database: Arc<Database>,
    notifications: Notifications,
    /// By ticket, and so in order of arrival.
    places: BTreeMap<i64, Place>,
    /// Whether the database may have places that are no longer wanted.
    has_left: bool,
    joining: Vec<Answer>,
    flushing: Vec<Answer>,
    away_since: Option<Instant>,
}

impl QueueTask {
    pub fn start(database: &Arc<Database>, notifications: Notifications) -> mpsc::UnboundedSender<Request> {
        let (requests, inbox) = mpsc::unbounded_channel();
        let queue_task = Self {
            database: database.clone(),
            notifications,
            places: BTreeMap::new(),
            has_left: false,
            joining: Vec::new(),
            flushing: Vec::new(),
            away_since: None,
        };
        database.runtime.spawn(queue_task.serve(inbox));
        requests
    }

    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        // A job that never waits never listens.
        let mut bell: Option<watch::Receiver<()>> = None;
        let (mut logins, mut has_joined) = (self.database.logins(), false);
        loop {
            has_joined |= !self.places.is_empty();
            let is_waiting = self.places.values().any(Place::waits);
            let pause = if self.away_since.is_some() { RETRY_PAUSE } else { WATCH_INTERVAL.min(self.database.pulse()) };
            let rung = async {
                let channel = || self.notifications.on(&format!("brine_turn_{}", self.database.me)).subscribe();
                bell.get_or_insert_with(channel).changed().await
            };
            let first = tokio::select! {
                // A server that has crashed may have forgotten the last round.
                Ok(()) = logins.changed(), if has_joined => {
                    self.has_left = true;
                    None
                }
                request = inbox.recv() => if request.is_some() { request } else { return },
                Ok(()) = rung, if is_waiting => None,
                () = sleep(pause), if is_waiting || self.has_left => None,
            };
            let requests = first.into_iter().chain(std::iter::from_fn(|| inbox.try_recv().ok()));
            requests.for_each(|request| self.accept(request));
            if !has_joined {
                logins.mark_unchanged();
            }
            match self.round().await {
                Ok(()) => {
                    self.away_since = None;
                    self.joining.drain(..).chain(self.flushing.drain(..)).for_each(|reply| drop(reply.send(Ok(()))));
                }
                Err(trouble) => self.cope(trouble),
            }
        }
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Join(places, reply) => {
                self.places.extend(places);
                self.joining.push(reply);
            }
            Request::Leave(ticket) => self.has_left |= self.places.remove(&ticket).is_some(),
            Request::Flush(reply) => self.flushing.push(reply),
            Request::Close(_) if self.places.is_empty() && self.away_since.is_some() => {}
            Request::Close(reply) => {
                self.has_left |= !std::mem::take(&mut self.places).is_empty();
                self.flushing.push(reply);
            }
        }
    }

    async fn round(&mut self) -> Result<(), Trouble> {
        let waiting = || self.places.iter().filter(|(_, place)| place.waits());
        if !self.has_left && waiting().next().is_none() {
            return Ok(());
        }
        // A holder that has lost its place stays out.
        let new = || waiting().filter(|(_, place)| !place.is_in_line);
        let statement = Statement::new("SELECT * FROM brine.take_turns($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(self.database.me)
            .bind(self.places.keys().copied().collect::<Vec<_>>())
            .bind(new().map(|(&ticket, _)| ticket).collect::<Vec<_>>())
            .bind(new().map(|(_, place)| place.host.as_bytes()).collect::<Vec<_>>())
            .bind(new().map(|(_, place)| place.job.as_str()).collect::<Vec<_>>())
            .bind(waiting().map(|(&ticket, _)| ticket).collect::<Vec<_>>());
        let rows = self.database.attempt(&with_rules(statement, &self.database)).await?;
        let standing = |(ticket, holds, master, pid, job, micros)| {
            (ticket, if holds { QueueStatus::Holding } else { QueueStatus::Behind(claim(master, pid, job, micros)) })
        };
        let mut standings: HashMap<i64, QueueStatus> = rows.into_iter().map(standing).collect();
        self.has_left = false;
        for (ticket, place) in self.places.iter_mut().filter(|(_, place)| place.waits()) {
            // A waiter that was taken for dead joins again.
            place.is_in_line = standings.contains_key(ticket);
            let Some(now) = standings.remove(ticket) else { continue };
            place.standing.send_if_modified(|known| {
                let is_news =
                    !matches!((&*known, &now), (QueueStatus::Behind(old), QueueStatus::Behind(new)) if old == new);
                *known = now;
                is_news
            });
        }
        Ok(())
    }

    /// A job that has begun finishes without the database: the lock on each host still keeps jobs apart.
    fn cope(&mut self, trouble: Trouble) {
        let error = failure(self.database.explain(trouble.clone()));
        self.flushing.drain(..).for_each(|reply| drop(reply.send(Err(error.clone()))));
        let (standing, answer) = match trouble {
            Trouble::Refused(_) => (QueueStatus::Failed(error.clone()), Err(error)),
            Trouble::Away(_) => {
                if self.away_since.get_or_insert_with(Instant::now).elapsed() < self.database.settings.patience {
                    return;
                }
                if self.places.values().any(Place::waits) {
                    tracing::warn!("{error}; the jobs that wait go on in any order, under the lock of each host");
                }
                (QueueStatus::Holding, Ok(()))
            }
        };
        for place in self.places.values().filter(|place| place.waits()) {
            place.standing.send_replace(standing.clone());
        }
        let before = self.places.len();
        self.places.retain(|_, place| !place.waits());
        self.has_left |= self.places.len() < before;
        self.joining.drain(..).for_each(|reply| drop(reply.send(answer.clone())));
    }
}

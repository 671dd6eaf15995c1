//! Keeps a process's connections and its lease, and retries statements while the database is away.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use brine_error::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::client::{Connection, Connector, no_answer};
pub use super::client::{Row, Statement, Trouble};
use super::{Settings, schema};

/// How long a server that says nothing at all is given, at least.
pub const SILENCE: Duration = Duration::from_secs(10);
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How many connections callers share. The lease, the writer, the queue and the feed never wait for one.
const CALLERS: usize = 4;
/// A spare connection is closed after this long, since behind a pooler it keeps a session from other masters.
const SPARE_LIFETIME: Duration = Duration::from_secs(5);
/// A statement that has waited this long for a login takes any connection that falls idle first.
const SLOW_LOGIN: Duration = Duration::from_secs(1);

/// Not negative, and not for secrets.
pub fn random_id() -> i64 {
    (RandomState::new().hash_one(std::process::id()) >> 1) as i64
}

pub struct Database {
    pub settings: Settings,
    /// This process, in the tables.
    pub me: i64,
    pub runtime: Handle,
    pub connector: Connector,
    /// Each comes with the time of its last use, and the latest is last.
    idle: Mutex<Vec<(Connection, Instant)>>,
    callers: Semaphore,
    has_connected: watch::Sender<bool>,
    is_away: AtomicBool,
}

impl Database {
    /// Connects to nothing yet.
    pub fn new(settings: Settings, runtime: Handle) -> Arc<Self> {
        let database = Arc::new(Self {
            connector: Connector::new(settings.address.clone()),
            settings,
            me: random_id(),
            runtime,
            idle: Mutex::default(),
            callers: Semaphore::new(CALLERS),
            has_connected: watch::Sender::new(false),
            is_away: false.into(),
        });
        database.runtime.spawn(database.clone().keep_lease());
        database
    }

    /// Blocks until `work` is done on the store's own thread. Unlike `block_on`, any thread may call it.
    pub fn wait<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.runtime.spawn(async move { drop(sender.send(work.await)) });
        receiver.recv().map_err(|_| Error::new("the store was closed"))
    }

    /// Blocks, for up to `store_timeout` while the database is away.
    pub fn fetch<T: Row>(self: &Arc<Self>, statement: Statement) -> Result<Vec<T>> {
        self.wait(self.clone().persist(statement))?
    }

    /// The one value that `statement` gives, if it gives a row.
    pub fn value<T>(self: &Arc<Self>, statement: Statement) -> Result<Option<T>>
    where
        (T,): Row,
    {
        Ok(self.fetch(statement)?.pop().map(|(value,)| value))
    }

    pub fn execute(self: &Arc<Self>, statement: Statement) -> Result<()> {
        self.fetch::<()>(statement).map(drop)
    }

    /// Blocks for one try.
    pub fn fetch_now<T: Row>(self: &Arc<Self>, statement: Statement) -> Result<Vec<T>, Trouble> {
        let database = self.clone();
        let tried = self.wait(async move { database.attempt(&statement).await });
        tried.map_err(|error| Trouble::Refused(error.to_string()))?
    }

    pub async fn persist<T: Row>(self: Arc<Self>, statement: Statement) -> Result<Vec<T>> {
        let (began, patience) = (Instant::now(), self.settings.patience);
        loop {
            let attempt = async {
                let _permit = self.callers.acquire().await;
                self.attempt(&statement).await
            };
            let deadline = (began + patience).max(Instant::now() + SILENCE);
            match timeout_at(deadline, attempt).await.unwrap_or_else(|_| Err(no_answer())) {
                Err(Trouble::Away(_)) if began.elapsed() < patience => sleep(RETRY_PAUSE).await,
                Err(Trouble::Away(cause)) => {
                    let cause = format!("{cause}; gave up after {} s (store_timeout)", patience.as_secs_f64());
                    return Err(self.explain(Trouble::Away(cause)));
                }
                outcome => return outcome.map_err(|trouble| self.explain(trouble)),
            }
        }
    }

    pub async fn attempt<T: Row>(&self, statement: &Statement) -> Result<Vec<T>, Trouble> {
        self.attempt_within(self.settings.patience.max(SILENCE), statement).await
    }

    async fn attempt_within<T: Row>(&self, limit: Duration, statement: &Statement) -> Result<Vec<T>, Trouble> {
        let outcome = self.send(limit, statement).await;
        let is_away = matches!(outcome, Err(Trouble::Away(_)));
        match (self.is_away.swap(is_away, Ordering::Relaxed), &outcome) {
            (false, Err(trouble)) if is_away => {
                let (cause, seconds) = (self.explain(trouble.clone()), self.settings.patience.as_secs_f64());
                tracing::warn!("{cause}; new jobs wait for it for up to {seconds} s");
            }
            (true, Ok(_)) => tracing::warn!("the store {} is back", self.settings.address),
            _ => {}
        }
        outcome
    }

    /// A connection that has failed, or whose statement was cancelled, is not used again.
    async fn send<T: Row>(&self, limit: Duration, statement: &Statement) -> Result<Vec<T>, Trouble> {
        let mut kept = self.take_idle();
        loop {
            let (mut connection, was_idle) = match kept.take() {
                Some(connection) => (connection, true),
                // A pooler that has no session left lets a login wait for as long as it takes.
                None => tokio::select! {
                    connected = self.connect() => (connected?, false),
                    connection = self.await_idle() => (connection, true),
                },
            };
            let outcome = timeout(limit, connection.fetch(statement)).await.map(|it| it.map_err(Trouble::from));
            match &outcome {
                Ok(Ok(_)) => self.idle.lock().push((connection, Instant::now())),
                Ok(Err(Trouble::Refused(_))) => {}
                // The others are as likely to be stale.
                Ok(Err(Trouble::Away(_))) | Err(_) => self.idle.lock().clear(),
            }
            if !(was_idle && matches!(outcome, Ok(Err(Trouble::Away(_))))) {
                return outcome.map_err(|_| no_answer())?;
            }
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        self.idle.lock().pop().map(|(connection, _)| connection)
    }

    async fn await_idle(&self) -> Connection {
        sleep(SLOW_LOGIN).await;
        loop {
            match self.take_idle() {
                Some(connection) => return connection,
                None => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// The latest connection always stays, since it shows that this process is alive.
    async fn close_spares(&self) {
        let spares: Vec<_> = {
            let mut idle = self.idle.lock();
            let unused = idle.iter().rev().skip(1).filter(|(_, used)| used.elapsed() > SPARE_LIFETIME).count();
            idle.drain(..unused).collect()
        };
        close(spares).await;
    }

    async fn connect(&self) -> Result<Connection, Trouble> {
        let mut connection = self.connector.connect().await?;
        let prepared = async {
            schema::ensure(&mut connection).await?;
            let greeting = self.introduced_by("SELECT FROM brine.greet($1, $2, $3, $4)");
            Ok::<_, Trouble>(connection.fetch::<()>(&greeting).await?)
        };
        timeout(self.settings.patience.max(SILENCE), prepared).await.map_err(|_| no_answer())??;
        self.has_connected.send_replace(true);
        Ok(connection)
    }

    fn introduced_by(&self, sql: &'static str) -> Statement {
        let Settings { queue, lease, .. } = &self.settings;
        let pid = i64::from(std::process::id());
        Statement::new(sql).bind(self.me).bind(&queue.master_id).bind(pid).bind(lease.as_secs_f64())
    }

    /// How often a lease is renewed, and so how often it is worth looking for one that has lapsed.
    pub fn pulse(&self) -> Duration {
        (self.settings.lease / 5).min(self.settings.queue.max_pid_wait / 4).max(Duration::from_millis(50))
    }

    async fn keep_lease(self: Arc<Self>) {
        let _ = self.logins().wait_for(|&has| has).await;
        let renewal = self.introduced_by("SELECT FROM brine.renew($1, $2, $3, $4)");
        let mut was_refused = false;
        loop {
            sleep(self.pulse()).await;
            match self.attempt_within::<()>((self.settings.lease / 2).max(SILENCE / 4), &renewal).await {
                Ok(_) => was_refused = false,
                Err(trouble @ Trouble::Refused(_)) if !was_refused => {
                    tracing::error!("{}", self.explain(trouble));
                    was_refused = true;
                }
                Err(_) => {}
            }
            self.close_spares().await;
        }
    }

    /// Changes with each new connection.
    pub fn logins(&self) -> watch::Receiver<bool> {
        self.has_connected.subscribe()
    }

    /// Whether it has been reached, and has not gone away since.
    pub fn is_in_reach(&self) -> bool {
        *self.has_connected.borrow() && !self.is_away.load(Ordering::Relaxed)
    }

    pub async fn hang_up(&self) {
        let connections = std::mem::take(&mut *self.idle.lock());
        close(connections).await;
    }

    pub fn explain(&self, trouble: Trouble) -> Error {
        let address = &self.settings.address;
        match trouble {
            Trouble::Away(cause) => Error::during(format_args!("cannot reach the store {address}"), cause),
            Trouble::Refused(cause) => Error::during(format_args!("cannot use the store {address}"), cause),
        }
    }
}

async fn close(connections: Vec<(Connection, Instant)>) {
    for (connection, _) in connections {
        let _ = timeout(RETRY_PAUSE, connection.close()).await;
    }
}

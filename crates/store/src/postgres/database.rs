//! A process's connections, its lease, and its patience.
//!
//! sqlx's pool is not used: it hides why a connection failed, and it returns connections late, so that two calls in
//! a row log in twice. A login is most of what the store costs a short job.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use brine_error::{Error, Result};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, Connection, Encode, FromRow, PgConnection, Type};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Settings, schema};

/// How long a server that says nothing at all is given, at least.
pub const SILENCE: Duration = Duration::from_secs(10);
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How many connections callers share. The lease, the writer, the queue and the feed never wait for one.
const CALLERS: usize = 4;

/// What has a row of its own in the answer to a statement.
pub trait Row: for<'row> FromRow<'row, PgRow> + Send + 'static {}
impl<T: for<'row> FromRow<'row, PgRow> + Send + 'static> Row for T {}

/// SQL that is fixed, with its values. It has to be one that can be sent twice.
pub struct Statement {
    sql: &'static str,
    values: Result<PgArguments, Trouble>,
}

impl Statement {
    pub fn new(sql: &'static str) -> Self {
        Self { sql, values: Ok(PgArguments::default()) }
    }

    pub fn bind<'value>(mut self, value: impl Encode<'value, sqlx::Postgres> + Type<sqlx::Postgres>) -> Self {
        if let Ok(Err(cause)) = self.values.as_mut().map(|values| values.add(value)) {
            self.values = Err(Trouble::Refused(cause.to_string()));
        }
        self
    }

    async fn run(&self, connection: &mut PgConnection) -> Result<Vec<PgRow>, Trouble> {
        Ok(sqlx::query_with(self.sql, self.values.clone()?).fetch_all(connection).await?)
    }
}

#[derive(Clone, Debug)]
pub enum Trouble {
    /// Trying again may help.
    Away(String),
    Refused(String),
}

impl From<sqlx::Error> for Trouble {
    fn from(error: sqlx::Error) -> Self {
        // A broken connection, a rollback, no resources, a shutdown or start-up, and a standby.
        const PASSING: [&str; 5] = ["08", "40", "53", "57", "25006"];
        match error {
            // This is how rustls rejects a certificate.
            sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => Self::Refused(cause.to_string()),
            sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Away("the connection was closed".into())
            }
            sqlx::Error::Io(cause) => Self::Away(cause.to_string()),
            sqlx::Error::Database(said) => {
                let may_pass = said.code().is_some_and(|code| PASSING.iter().any(|class| code.starts_with(class)));
                if may_pass { Self::Away(said.message().into()) } else { Self::Refused(said.message().into()) }
            }
            other => Self::Refused(other.to_string()),
        }
    }
}

/// Not negative, and not for secrets.
pub fn random_id() -> i64 {
    (RandomState::new().hash_one(std::process::id()) >> 1) as i64
}

pub struct Database {
    pub settings: Settings,
    /// This process, in the tables.
    pub me: i64,
    pub runtime: Handle,
    idle: Mutex<Vec<PgConnection>>,
    callers: Semaphore,
    has_connected: watch::Sender<bool>,
    is_away: AtomicBool,
}

impl Database {
    /// Connects to nothing yet.
    pub fn new(settings: Settings, runtime: Handle) -> Arc<Self> {
        let database = Arc::new(Self {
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
        let rows = self.attempt_within(self.settings.patience.max(SILENCE), statement).await?;
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    async fn attempt_within(&self, limit: Duration, statement: &Statement) -> Result<Vec<PgRow>, Trouble> {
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
    async fn send(&self, limit: Duration, statement: &Statement) -> Result<Vec<PgRow>, Trouble> {
        let mut kept = self.idle().pop();
        loop {
            let was_idle = kept.is_some();
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => timeout(SILENCE, self.connect()).await.map_err(|_| no_answer())??,
            };
            let outcome = timeout(limit, statement.run(&mut connection)).await;
            match &outcome {
                Ok(Ok(_)) => {
                    connection.shrink_buffers();
                    self.idle().push(connection);
                }
                Ok(Err(Trouble::Refused(_))) => {}
                // The others are as likely to be stale.
                Ok(Err(Trouble::Away(_))) | Err(_) => self.idle().clear(),
            }
            if !(was_idle && matches!(outcome, Ok(Err(Trouble::Away(_))))) {
                return outcome.map_err(|_| no_answer())?;
            }
        }
    }

    async fn connect(&self) -> Result<PgConnection, Trouble> {
        let mut connection = PgConnection::connect_with(&self.settings.address.0).await?;
        schema::ensure(&mut connection).await?;
        self.introduced_by("SELECT FROM brine.greet($1, $2, $3, $4)").run(&mut connection).await?;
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
            match self.attempt_within((self.settings.lease / 2).max(SILENCE / 4), &renewal).await {
                Ok(_) => was_refused = false,
                Err(trouble @ Trouble::Refused(_)) if !was_refused => {
                    tracing::error!("{}", self.explain(trouble));
                    was_refused = true;
                }
                Err(_) => {}
            }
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

    /// Spares the server's log a complaint about each.
    pub async fn hang_up(&self) {
        let connections = std::mem::take(&mut *self.idle());
        for connection in connections {
            let _ = timeout(RETRY_PAUSE, connection.close()).await;
        }
    }

    pub fn explain(&self, trouble: Trouble) -> Error {
        let address = &self.settings.address;
        match trouble {
            Trouble::Away(cause) => Error::during(format_args!("cannot reach the store {address}"), cause),
            Trouble::Refused(cause) => Error::during(format_args!("cannot use the store {address}"), cause),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PgConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn no_answer() -> Trouble {
    Trouble::Away("it does not answer".into())
}

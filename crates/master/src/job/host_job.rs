//! A job on one host, from its turn in the queue to its return. A lost connection is picked up where it broke.

use std::sync::Arc;
use std::time::Duration;

use brine_functions::Error;
use brine_roster::Host;
use brine_session::{Ticket, Turn};
use brine_transport::{Connection, Exit, LocalOptions, Output};
use brine_value::map;
use brine_wire::{JobKey, JobLabel};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};

use super::attempt::{Attempt, AttemptError};
use super::connection_settings::{ConnectionSettings, Route};
use super::prepare::CompiledJob;
use super::results::{Outcome, Results, UnreportedStates};
use super::task::Task;
use super::{Interrupt, JobContext, LiveOutput, pre_flight};
use brine_store::event::{Event, ReturnKind};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Each takes a connection that broke just as the work was sent, so an honest host never comes near this.
const MOST_REDELIVERIES: usize = 32;
pub const INTERRUPTED: &str = "the job was interrupted";

/// How far the work has got. From `Sent` on, the host is asked what happened before anything is sent again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    /// A host that cannot be reached now is reported at once.
    Unreached,
    /// All that has been done could be done again.
    Repeatable,
    /// A template is changing the host, or has.
    Unrepeatable,
    /// The work is prepared, and the host says that it has not begun.
    Undelivered,
    Sent,
}

pub struct HostJob {
    pub job: Arc<JobContext>,
    pub task: Arc<Task>,
    pub host: Arc<Host>,
    pub label: JobLabel,
    pub connection_settings: ConnectionSettings,
    pub delivery: Delivery,
    /// One of `--max-procs`. It is given back while the host lock keeps the job waiting.
    pub slot: Option<OwnedSemaphorePermit>,
    pub compiled: Option<CompiledJob>,
    pub results: Results,
    /// Only under `--stream`.
    pub output: Option<LiveOutput>,
    /// The boot in which the work was sent.
    pub boot: String,
    /// When to stop trying, while the connection is lost.
    pub give_up_at: Option<Instant>,
    pub queue_deadline: Option<Instant>,
    /// An earlier job left the connection, so it may have died since.
    pub is_connection_reused: bool,
}

/// Always records a return, and does so before the next job gets the host.
pub async fn run(job: Arc<JobContext>, task: Arc<Task>, host: Arc<Host>, ticket: Option<Ticket>) {
    let mut host_job = match HostJob::new(job.clone(), task, host.clone()) {
        Ok(host_job) => host_job,
        Err(error) => return job.conclude(&host.id, Outcome::error(error)),
    };
    let _turn = match job.unless_interrupted(Interrupt::Stop, host_job.wait_for_turn(ticket)).await {
        Some(Ok(turn)) => turn,
        Some(Err(error)) => return job.conclude(&host.id, Outcome::error(error)),
        None => return job.conclude(&host.id, Outcome::error(format!("{INTERRUPTED} before it began here"))),
    };
    job.recorder.record(Event::Began { host: host.id.clone() });
    host_job.run_with_reconnects().await;
}

impl JobContext {
    pub(super) fn conclude(&self, host: &str, outcome: Outcome) {
        tracing::info!("{host}: job {} has {}", self.jid, if outcome.failed { "failed" } else { "succeeded" });
        self.recorder.record(outcome.of(host));
    }
}

/// Ends when `deadline` has passed; never, if there is none.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

pub fn gave_up_waiting(holder: Option<&str>) -> Error {
    Error::new(format!("gave up waiting for {} (queue_timeout); nothing was run", holder.unwrap_or("another job")))
}

impl HostJob {
    fn new(job: Arc<JobContext>, task: Arc<Task>, host: Arc<Host>) -> Result<Self, String> {
        let config = &job.master.config;
        let label = JobLabel {
            key: JobKey::new(job.jid.as_str(), &host.id)?,
            function: job.function.clone(),
            master_id: config.id.clone(),
            master_pid: std::process::id(),
        };
        // A caller's own is left out, or callers could have any text hidden from the daemon's log.
        let rosters = host.passwd.iter().filter(|&password| Some(password) != job.job_options.password.as_ref());
        rosters
            .chain(&host.priv_passwd)
            .chain(&host.sudo_passwd)
            .for_each(|password| brine_site::secrets::keep(password.expose()));
        let connection_settings = ConnectionSettings::new(config, &job.master.program.archive, &host, &job.job_options)
            .map_err(|fault| fault.to_string())?;
        let reached_in =
            job.from_backlog.as_ref().and_then(|it| it.reached.get(&host.id)).filter(|_| task.changes_host());
        let has_foreign_plan = reached_in.is_some() && matches!(*task, Task::States(_));
        Ok(Self {
            connection_settings,
            queue_deadline: config.queue_timeout.map(|limit| Instant::now() + limit),
            delivery: if reached_in.is_some() { Delivery::Sent } else { Delivery::Unreached },
            slot: None,
            compiled: None,
            results: Results { has_foreign_plan, ..Results::default() },
            boot: reached_in.cloned().unwrap_or_default(),
            output: (config.keys.stream && !matches!(*task, Task::Probe(..))).then(LiveOutput::default),
            give_up_at: None,
            is_connection_reused: false,
            job,
            task,
            host,
            label,
        })
    }

    async fn wait_for_turn(&mut self, ticket: Option<Ticket>) -> Result<Option<Turn>, Error> {
        let turn = match ticket {
            Some(ticket) => self.queue_up(ticket).await?,
            None => None,
        };
        let queued_until = Instant::now();
        self.take_slot().await;
        // Waiting for a slot is not waiting for another job.
        self.queue_deadline = self.queue_deadline.map(|deadline| deadline + queued_until.elapsed());
        Ok(turn)
    }

    /// `None` if the host is held by the job from within which this one was started, which is waiting for it.
    async fn queue_up(&self, ticket: Ticket) -> Result<Option<Turn>, Error> {
        let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
        let mut turn = std::pin::pin!(ticket.turn(|claim| drop(tell.send(claim.clone()))));
        let mut holder = None;
        loop {
            tokio::select! {
                biased;
                turn = &mut turn => return turn.map(Some).map_err(|error| Error::new(error.to_string())),
                Some(claim) = told.recv() => {
                    if self.job.master.started_within.as_ref().is_some_and(|parent| parent.jid() == claim.job) {
                        return Ok(None);
                    }
                    holder = Some(claim.to_string());
                    self.record_wait(holder.clone());
                }
                () = until(self.queue_deadline), if holder.is_some() => return Err(gave_up_waiting(holder.as_deref())),
            }
        }
    }

    pub fn record_wait(&self, holder: Option<String>) {
        self.job.recorder.record(Event::Waiting { host: self.host.id.clone(), holder });
    }

    pub async fn take_slot(&mut self) {
        if self.slot.is_none() {
            self.slot = self.job.slots.clone().acquire_owned().await.ok();
        }
    }

    /// The interruption at which there is no more point in connecting.
    pub fn fatal_interrupt(&self) -> Interrupt {
        if self.delivery == Delivery::Sent { Interrupt::Kill } else { Interrupt::Stop }
    }

    async fn run_with_reconnects(&mut self) {
        let job = self.job.clone();
        let (mut pause, mut redeliveries) = (FIRST_PAUSE, 0);
        let (cause, unreported) = loop {
            let cause = match self.try_once().await {
                Ok(()) => return,
                Err(AttemptError::Fatal(cause, unreported)) => break (cause, unreported),
                Err(AttemptError::Undelivered) if redeliveries < MOST_REDELIVERIES => {
                    redeliveries += 1;
                    continue;
                }
                Err(AttemptError::Undelivered) => {
                    break (
                        "the host keeps changing its word on whether it has the job".into(),
                        UnreportedStates::Unknown,
                    );
                }
                // A connection that died while the daemon kept it says nothing about the host.
                Err(AttemptError::Disconnected(_))
                    if self.is_connection_reused && !job.is_step && self.boot.is_empty() =>
                {
                    self.delivery = Delivery::Unreached;
                    continue;
                }
                Err(AttemptError::Disconnected(cause)) => cause,
            };
            tracing::debug!("{}: {cause}", self.host.id);
            let reconnect_timeout = job.master.config.reconnect_timeout;
            if matches!(self.delivery, Delivery::Unreached | Delivery::Unrepeatable) || !self.task.reconnects() {
                break (cause, UnreportedStates::NotRun);
            } else if self.give_up_at.is_none() {
                let message = format!("{cause}; reconnecting for up to {} s", reconnect_timeout.as_secs());
                job.recorder.record(Event::Notice { host: self.host.id.clone(), message });
                (self.give_up_at, pause) = (Some(Instant::now() + reconnect_timeout), FIRST_PAUSE);
            }
            if self.give_up_at.is_some_and(|deadline| Instant::now() + pause > deadline) {
                let cause =
                    format!("the connection did not come back within {} s ({cause})", reconnect_timeout.as_secs());
                break (cause, UnreportedStates::Unknown);
            }
            if job.unless_interrupted(self.fatal_interrupt(), sleep(pause)).await.is_none() {
                break (format!("{INTERRUPTED} while the host was out of reach"), UnreportedStates::Unknown);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        let results = std::mem::take(&mut self.results);
        let outcome = match self.delivery {
            Delivery::Sent => results.cut_short(&cause, unreported),
            Delivery::Unreached if job.only_boot().is_some() => return tracing::info!("{}: {cause}", self.host.id),
            Delivery::Unreached => Outcome { kind: ReturnKind::Unreachable, ..Outcome::error(cause) },
            _ => Outcome::error(cause),
        };
        job.conclude(&self.host.id, outcome);
    }

    /// `Ok` once the host's return is recorded.
    async fn try_once(&mut self) -> Result<(), AttemptError> {
        self.is_connection_reused = false;
        let (connection, is_reused) = self.within_limits(self.connect_or_reuse()).await??;
        self.is_connection_reused = is_reused;
        if self.delivery == Delivery::Unreached && !(is_reused && self.job.is_step) {
            self.within_limits(self.run_login_hooks(&connection)).await??;
            let job = self.job.clone();
            let ran = job.unless_interrupted(Interrupt::Stop, pre_flight::run_if_due(self, &connection)).await;
            ran.ok_or_else(|| Error::new(INTERRUPTED))??;
        }
        let task = self.task.clone();
        let outcome = match &*task {
            Task::Raw(line) => self.run_raw(&connection, line).await,
            _ => Attempt::make(self, &connection).await,
        };
        let spare = match self.job.connections.as_ref().filter(|_| outcome.is_ok()) {
            Some(kept) => kept.keep(&self.host, connection),
            None => Some(connection),
        };
        if let Some(connection) = spare {
            connection.close().await;
        }
        outcome
    }

    /// Bounds a step towards the runner by the user's interruption, and by the end of the patience to reconnect.
    pub async fn within_limits<T>(&self, step: impl Future<Output = T>) -> Result<T, AttemptError> {
        tokio::select! {
            done = self.job.unless_interrupted(self.fatal_interrupt(), step) => {
                done.ok_or_else(|| AttemptError::Fatal(INTERRUPTED.into(), UnreportedStates::Unknown))
            }
            () = until(self.give_up_at) => Err(AttemptError::Disconnected("the host does not answer".into())),
        }
    }

    /// A connection, and whether an earlier job left it.
    async fn connect_or_reuse(&self) -> Result<(Connection, bool), AttemptError> {
        let mut _login = None;
        if let Some(kept) = &self.job.connections {
            // A raw command leaves no record, so a kept connection that proved dead would leave its outcome unknown.
            // A step takes even a closed one: the host has gone since the last step, and is then waited for.
            let may_reuse = !matches!(*self.task, Task::Raw(_)) && self.give_up_at.is_none();
            let usable = || std::iter::from_fn(|| kept.take(&self.host)).find(|it| self.job.is_step || it.is_open());
            let reuse = || may_reuse.then(usable).flatten().map(|connection| (connection, true));
            if let Some(reused) = reuse() {
                return Ok(reused);
            }
            _login = kept.admit_login(&self.host).await;
            if let Some(reused) = reuse() {
                return Ok(reused);
            }
        }
        let connection =
            self.connect().await.map_err(|error| AttemptError::Disconnected(format!("{}: {error}", error.stage())))?;
        Ok((connection, false))
    }

    async fn connect(&self) -> Result<Connection, brine_transport::Error> {
        match &self.connection_settings.route {
            Route::Local => Ok(Connection::local(LocalOptions::default())),
            Route::Ssh(options) => self.job.master.connector.connect(options).await,
        }
    }

    /// What the user wants done on a job's first connection, before the job itself.
    async fn run_login_hooks(&self, connection: &Connection) -> Result<(), Error> {
        if let Some(key) = &self.connection_settings.key_to_deploy {
            brine_thin::authorize_key(connection, key).await.map_err(|error| Error::during("--key-deploy", error))?;
        }
        let Some(hook) = &self.host.ssh_pre_hook else { return Ok(()) };
        let ran = brine_thin::raw_shell(connection, &self.connection_settings.launch, hook).await;
        match ran.map_err(|error| Error::during("ssh_pre_hook", error))? {
            Output { exit: Exit::Code(0), .. } => Ok(()),
            Output { stdout, stderr, exit } => {
                let said = brine_transport::last_lines(&[stdout, stderr].concat());
                Err(Error::during("ssh_pre_hook failed", brine_thin::Ending { exit, said }))
            }
        }
    }

    async fn run_raw(&self, connection: &Connection, line: &str) -> Result<(), AttemptError> {
        let mut live = self.output.as_ref().map(|_| LiveOutput::default());
        let mut tell = |bytes: &[u8], is_stderr| {
            live.iter_mut().for_each(|live| live.take(&self.job.recorder, &self.host.id, 0, is_stderr, bytes));
        };
        let running = brine_thin::raw_shell_telling(connection, &self.connection_settings.launch, line, &mut tell);
        let output = self.within_limits(running).await?;
        if output.is_ok() {
            [false, true].into_iter().for_each(|is_stderr| tell(&[], is_stderr));
        }
        let Output { stdout, stderr, exit } =
            output.map_err(|error| AttemptError::Fatal(error.to_string(), UnreportedStates::Unknown))?;
        // What `ssh` itself exits with, for a command that a signal ended.
        let retcode = if let Exit::Code(code) = exit { code } else { 255 };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let value = map! { "retcode" => retcode, "stdout" => text(&stdout), "stderr" => text(&stderr), "parsed" => None::<bool> };
        let returned = brine_functions::Return { value: value.into(), failed: retcode != 0 };
        self.job.conclude(&self.host.id, Outcome::of_call(Ok(returned)));
        Ok(())
    }
}

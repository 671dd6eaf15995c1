//! One runner's share of a visit: it starts the job, or rejoins it.

use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Error, Result, Return};
use brine_thin::{Ending, Link};
use brine_transport::{Connection, Exit, Process};
use brine_value::Map;
use brine_wire::{Greeting, JobLabel, Progress, Purpose, StartArguments, ToMaster, ToRunner, frame};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::Interrupt;
use super::channel::{Frame, RunnerChannel};
use super::host_job::{Delivery, HostJob, INTERRUPTED, gave_up_waiting, until};
use super::machine::{HostCall, Remote};
use super::prepare::{Preparation, prepare};
use super::results::{Outcome, UnreportedStates};
use crate::blocking::on_own_thread;
use brine_store::event::Event;

/// How long a runner gets for what should take no time: to exit, or to report after a kill.
const PARTING: Duration = Duration::from_secs(5);
/// A connection that lasted this long has ended an outage, even if nothing was said on it.
const RECOVERED_AFTER: Duration = Duration::from_secs(5);

pub enum AttemptError {
    /// Another connection may do better.
    Disconnected(String),
    /// The host has not begun the work, so it can be sent again.
    Undelivered,
    Fatal(String, UnreportedStates),
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Fatal(error.to_string(), UnreportedStates::Unknown)
    }
}

fn out_of_turn() -> AttemptError {
    Error::new("the host broke the protocol: a message came out of turn").into()
}

fn as_greeting(message: ToMaster) -> Result<Greeting, AttemptError> {
    match message {
        ToMaster::Ready(greeting) => Ok(greeting),
        _ => Err(out_of_turn()),
    }
}

pub struct Attempt<'a> {
    host_job: &'a mut HostJob,
    channel: RunnerChannel,
    process: Process,
    is_resuming: bool,
    /// The setting that this runner has.
    host_context: Option<Frame>,
}

impl<'a> Attempt<'a> {
    /// `Ok` once the host's return is recorded.
    pub async fn make(host_job: &'a mut HostJob, connection: &Connection) -> Result<(), AttemptError> {
        let began = Instant::now();
        let mut attempt = Self::open(host_job, connection).await?;
        let outcome = if attempt.is_resuming { attempt.follow().await } else { attempt.start().await };
        if began.elapsed() > RECOVERED_AFTER {
            attempt.host_job.give_up_at = None;
        }
        let result = match outcome {
            Ok(outcome) => {
                attempt.conclude(outcome).await;
                Ok(())
            }
            Err(error) => Err(error),
        };
        attempt.close().await;
        result
    }

    async fn open(host_job: &'a mut HostJob, connection: &Connection) -> Result<Self, AttemptError> {
        let is_resuming = host_job.delivery == Delivery::Sent;
        let purpose = if is_resuming {
            Purpose::Resume { seen: host_job.results.seen() }
        } else {
            let parent = host_job.job.master.started_within.clone();
            Purpose::Start { lock: host_job.task.takes_turn(), grains: host_job.task.needs_grains(), parent }
        };
        let reconnect_timeout = host_job.job.master.config.reconnect_timeout;
        let python = host_job.connection_settings.python.clone();
        let start_arguments =
            frame::encode(&StartArguments { job: host_job.label.clone(), purpose, reconnect_timeout, python });
        let start_arguments = start_arguments.map_err(|cause| Error::during("cannot start the runner", cause))?;
        let is_reconnecting = host_job.give_up_at.is_some() || host_job.is_connection_reused;
        host_job.delivery = host_job.delivery.max(Delivery::Repeatable);
        let link = host_job
            .within_limits(brine_thin::start(connection, &host_job.connection_settings.launch, &start_arguments))
            .await?;
        let Link { reader, writer, process, warnings, deployed } = link.map_err(|error| {
            let message = format!("{}: {error}", error.stage());
            // A host that is shutting down or starting up may refuse in any way.
            if is_resuming || is_reconnecting || is_loss(&error) {
                AttemptError::Disconnected(message)
            } else {
                Error::new(message).into()
            }
        })?;
        for message in warnings {
            host_job.job.recorder.record(Event::Notice { host: host_job.host.id.clone(), message });
        }
        tracing::debug!(
            "{}: the runner has started{}",
            host_job.host.id,
            if deployed { " from a new thin" } else { "" }
        );
        let channel = RunnerChannel::new(reader, writer, host_job.job.answers());
        if let Some(output) = &mut host_job.output {
            output.interrupt();
            channel.send(&ToRunner::Stream).await?;
        }
        Ok(Self { host_job, channel, process, is_resuming, host_context: None })
    }

    async fn start(&mut self) -> Result<Outcome, AttemptError> {
        let job = self.host_job.job.clone();
        let answered = job.unless_interrupted(Interrupt::Stop, self.greet_and_prepare()).await;
        let answered = answered.ok_or_else(|| Error::new(format!("{INTERRUPTED} before it began here")))?;
        if let Some(outcome) = answered? {
            return Ok(outcome);
        }
        let Some(compiled) = &self.host_job.compiled else { return Err(out_of_turn()) };
        let (host_context, execute) = (compiled.host_context.clone(), compiled.execute.clone());
        self.host_job.results.plan = compiled.plan.clone();
        if let Some(plan) = &compiled.plan {
            job.recorder.record(Event::Planned { host: self.host_job.host.id.clone(), states: plan.steps.len() });
        }
        let was_sent_before = self.host_job.delivery == Delivery::Undelivered || job.from_backlog.is_some();
        if self.host_job.task.changes_host() {
            self.host_job.delivery = Delivery::Sent;
        }
        tracing::debug!("{}: sending the work, {} bytes", self.host_job.host.id, host_context.len() + execute.len());
        self.send_after_context(host_context, execute).await;
        match self.follow().await {
            Err(AttemptError::Undelivered) if !was_sent_before => {
                Ok(Outcome::error(format!("job {} has already been started here, and is not run again", job.jid)))
            }
            followed => followed,
        }
    }

    /// `Some` if no work is left for the host.
    async fn greet_and_prepare(&mut self) -> Result<Option<Outcome>, AttemptError> {
        let Greeting { grains, boot, warning, has_bundle } = self.greeting().await?;
        self.host_job.job.recorder.record(Event::Reached { host: self.host_job.host.id.clone(), boot: boot.clone() });
        if self.host_job.job.only_boot().is_some_and(|meant| meant != boot) {
            return Ok(Some(Outcome::error(
                "the host restarted before the job for its last boot began; nothing was run",
            )));
        }
        self.host_job.boot = boot;
        if let Some(message) = warning.map(|warning| brine_transport::printable(warning.as_bytes())) {
            self.host_job.job.recorder.record(Event::Notice { host: self.host_job.host.id.clone(), message });
        }
        if self.host_job.compiled.is_none() {
            match self.prepare(grains, has_bundle).await? {
                Preparation::Answered(outcome) => return Ok(Some(outcome)),
                Preparation::Work(compiled) => self.host_job.compiled = Some(compiled),
            }
        }
        Ok(None)
    }

    async fn greeting(&mut self) -> Result<Greeting, AttemptError> {
        let holder = match self.next().await? {
            ToMaster::Waiting(holder) => holder.as_ref().map(JobLabel::to_string),
            other => return as_greeting(other),
        };
        self.host_job.record_wait(holder.clone());
        self.host_job.slot = None;
        let deadline = self.host_job.queue_deadline;
        let message = tokio::select! {
            message = self.next() => message,
            () = until(deadline) => return Err(gave_up_waiting(holder.as_deref()).into()),
        };
        self.host_job.take_slot().await;
        as_greeting(message?)
    }

    async fn prepare(&mut self, grains: Map, has_bundle: bool) -> Result<Preparation, AttemptError> {
        let (calls, mut called) = mpsc::channel(1);
        let (job, task, host) = (self.host_job.job.clone(), self.host_job.task.clone(), self.host_job.host.clone());
        let remote =
            Remote { calls, has_bundle, install_paths: self.host_job.connection_settings.install_paths.clone() };
        let mut preparing = std::pin::pin!(on_own_thread(move || prepare(&job, &task, &host, grains, remote)));
        loop {
            tokio::select! {
                prepared = &mut preparing => return Ok(prepared?),
                Some(call) = called.recv() => self.relay(call).await?,
            }
        }
    }

    async fn relay(&mut self, call: HostCall) -> Result<(), AttemptError> {
        if call.changes_host {
            self.host_job.delivery = Delivery::Unrepeatable;
        }
        self.send_after_context(call.host_context, call.call).await;
        let ToMaster::Returned(returned) = self.next().await? else { return Err(out_of_turn()) };
        let _ = call.reply.send(returned);
        Ok(())
    }

    async fn send_after_context(&mut self, host_context: Frame, frame: Frame) {
        if !self.host_context.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, &host_context)) {
            self.channel.send_frame(host_context.clone()).await;
            self.host_context = Some(host_context);
        }
        self.channel.send_frame(frame).await;
    }

    /// Collects progress until the work ends, and passes on the user's interruptions.
    async fn follow(&mut self) -> Result<Outcome, AttemptError> {
        let job = self.host_job.job.clone();
        let (mut passed_on, mut deadline) = (Interrupt::None, None);
        loop {
            let message = tokio::select! {
                message = self.channel.next() => self.sift(message).await?,
                level = job.interrupted_beyond(passed_on) => {
                    passed_on = level;
                    let is_kill = level == Interrupt::Kill || self.host_job.delivery != Delivery::Sent;
                    self.channel.send(if is_kill { &ToRunner::Kill } else { &ToRunner::Stop }).await?;
                    deadline = is_kill.then(|| Instant::now() + PARTING);
                    continue;
                }
                () = until(deadline) => return Err(Error::new(format!("{INTERRUPTED}, and may still be running")).into()),
            };
            match message {
                ToMaster::Progress(progress) => {
                    if let Some(returned) = self.note(progress)? {
                        return Ok(std::mem::take(&mut self.host_job.results).complete(returned));
                    }
                }
                ToMaster::Output { pid, is_stderr, bytes } => self.pass_on(pid, is_stderr, &bytes)?,
                other => return Err(self.explain(other)),
            }
        }
    }

    fn pass_on(&mut self, pid: u32, is_stderr: bool, bytes: &[u8]) -> Result<(), AttemptError> {
        let HostJob { output: Some(output), job, host, .. } = self.host_job else { return Err(out_of_turn()) };
        output.take(&job.recorder, &host.id, pid, is_stderr, bytes);
        Ok(())
    }

    /// `Some` at the work's end.
    fn note(&mut self, progress: Progress) -> Result<Option<Result<Return>>, AttemptError> {
        let (host, results) = (self.host_job.host.id.clone(), &mut self.host_job.results);
        self.host_job.give_up_at = None;
        let event = match progress {
            Progress::Done(returned) => return Ok(Some(returned)),
            Progress::Started(tag) => {
                results.started.push(tag.clone());
                Event::StateStarted { host, tag }
            }
            Progress::Finished(result) => {
                let event = Event::StateFinished { host, tag: result.tag.clone(), result: result.to_map() };
                results.finished.push(result);
                event
            }
        };
        if results.is_overfull() {
            return Err(out_of_turn());
        }
        self.host_job.job.recorder.record(event);
        Ok(None)
    }

    /// What it means that a runner has no more progress to give.
    fn explain(&mut self, message: ToMaster) -> AttemptError {
        let host_job = &mut *self.host_job;
        match message {
            // An earlier attempt did deliver the work: rejoin that.
            ToMaster::Duplicate if !self.is_resuming => AttemptError::Undelivered,
            ToMaster::Missing { boot } | ToMaster::Died { boot } if boot != host_job.boot => {
                AttemptError::Fatal("the host restarted while the job ran".into(), UnreportedStates::Unknown)
            }
            ToMaster::Missing { .. } if self.is_resuming && host_job.results.seen() == 0 => {
                host_job.delivery = Delivery::Undelivered;
                AttemptError::Undelivered
            }
            ToMaster::Missing { .. } => {
                AttemptError::Fatal("the host has lost the job's record".into(), UnreportedStates::Unknown)
            }
            ToMaster::Died { .. } => AttemptError::Fatal("the job's runner died".into(), UnreportedStates::NotRun),
            _ => out_of_turn(),
        }
    }

    async fn next(&mut self) -> Result<ToMaster, AttemptError> {
        loop {
            let message = self.channel.next().await;
            match self.sift(message).await? {
                ToMaster::Output { pid, is_stderr, bytes } => self.pass_on(pid, is_stderr, &bytes)?,
                message => return Ok(message),
            }
        }
    }

    /// Turns a runner's failure, or its end, into trouble.
    async fn sift(&self, message: Result<Option<ToMaster>>) -> Result<ToMaster, AttemptError> {
        match message? {
            Some(ToMaster::Failed(error)) => {
                return Err(AttemptError::Fatal(error.to_string(), UnreportedStates::NotRun));
            }
            Some(message) => return Ok(message),
            None => {}
        }
        let exit = timeout(PARTING, self.process.exit()).await.unwrap_or(Exit::Lost);
        if exit == Exit::Lost {
            return Err(AttemptError::Disconnected("the connection was lost".into()));
        }
        // The record will say what became of the work, unless reading it is what failed.
        let can_ask_record = self.host_job.delivery == Delivery::Sent && !(self.is_resuming && exit == Exit::Code(1));
        let cause = format!("the runner ended early ({})", Ending { exit, said: self.process.stderr_tail() });
        Err(if can_ask_record {
            AttemptError::Disconnected(cause)
        } else {
            AttemptError::Fatal(cause, UnreportedStates::Unknown)
        })
    }

    /// The host keeps its record of the job until the journal is sure to have the return.
    async fn conclude(&mut self, outcome: Outcome) {
        let job = self.host_job.job.clone();
        job.conclude(&self.host_job.host.id, outcome);
        if self.host_job.delivery == Delivery::Sent
            && tokio::task::spawn_blocking(move || job.recorder.make_durable()).await.unwrap_or(false)
        {
            let _ = self.channel.send(&ToRunner::Collected).await;
        }
    }

    /// Waits for the runner's exit where something still has to happen on the host: a wipe, or clearing the record.
    async fn close(self) {
        let is_awaited = self.host_job.connection_settings.launch.wipe || self.host_job.delivery == Delivery::Sent;
        let parting = async {
            self.channel.close().await;
            if is_awaited {
                self.process.exit().await;
            }
        };
        let _ = timeout(PARTING, parting).await;
    }
}

fn is_loss(error: &brine_thin::Error) -> bool {
    matches!(error, brine_thin::Error::Transport(brine_transport::Error::Lost))
}

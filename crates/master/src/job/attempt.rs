//! One runner's share of a visit: it starts the job, or rejoins it.

use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Error, Result, Return};
use brine_thin::{Ending, Link};
use brine_transport::{Connection, Exit, Process};
use brine_value::Map;
use brine_wire::{Greeting, JobLabel, Opening, Progress, Purpose, ToMaster, ToRunner, frame};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::Interrupt;
use super::conversation::{Conversation, Frame};
use super::machine::{HostCall, Remote};
use super::prepare::{Preparation, prepare};
use super::results::{Outcome, Unseen};
use super::standby::{self, Runner};
use super::visit::{INTERRUPTED, Stage, Visit, gave_up_waiting, until};
use crate::blocking::on_own_thread;
use crate::event::Event;

/// How long a runner gets for what should take no time: to exit, or to report after a kill.
const PARTING: Duration = Duration::from_secs(5);
/// A connection that lasted this long has ended an outage, even if nothing was said on it.
const RECOVERED_AFTER: Duration = Duration::from_secs(5);

pub enum Trouble {
    /// Another connection may do better.
    Lost(String),
    /// The host has not begun the work, so it can be sent again.
    Undelivered,
    Final(String, Unseen),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Final(error.to_string(), Unseen::Unknown)
    }
}

fn out_of_turn() -> Trouble {
    Error::new("the host broke the protocol: a message came out of turn").into()
}

fn as_greeting(message: ToMaster) -> Result<Greeting, Trouble> {
    match message {
        ToMaster::Ready(greeting) => Ok(greeting),
        ToMaster::Superseded => Err(Trouble::Lost("the Salt Bundle was replaced while the job waited".into())),
        _ => Err(out_of_turn()),
    }
}

pub struct Attempt<'a> {
    visit: &'a mut Visit,
    conversation: Conversation,
    process: Process,
    started: Instant,
    /// The greeting, if it has been read already.
    unread: Option<ToMaster>,
    is_resuming: bool,
    has_bundle: bool,
    /// The setting that this runner has.
    setting: Option<Frame>,
}

impl<'a> Attempt<'a> {
    /// `Ok` once the host's return is recorded.
    pub async fn make(visit: &'a mut Visit, connection: &Connection) -> Result<(), Trouble> {
        let began = Instant::now();
        let mut attempt = Self::open(visit, connection).await?;
        let outcome = if attempt.is_resuming { attempt.follow().await } else { attempt.start().await };
        if began.elapsed() > RECOVERED_AFTER {
            attempt.visit.give_up_at = None;
        }
        let result = match outcome {
            Ok(outcome) => {
                attempt.conclude(outcome).await;
                Ok(())
            }
            Err(trouble) => Err(trouble),
        };
        let was_interrupted = *attempt.visit.job.interrupt.borrow() != Interrupt::None;
        if result.is_ok() && standby::suits(attempt.visit) && !attempt.has_bundle && !was_interrupted {
            let Self { visit, conversation, process, started, .. } = attempt;
            standby::leave(Runner { conversation, process, started }, visit, connection);
        } else {
            attempt.close().await;
        }
        result
    }

    async fn open(visit: &'a mut Visit, connection: &Connection) -> Result<Self, Trouble> {
        let is_resuming = visit.stage == Stage::Sent;
        let purpose = if is_resuming {
            Purpose::Resume { seen: visit.results.seen() }
        } else {
            let parent = visit.job.master.started_within.clone();
            Purpose::Start { lock: visit.task.takes_turn(), grains: visit.task.needs_grains(), parent }
        };
        let patience = visit.job.master.config.reconnect_timeout;
        let opening = frame::encode(&Opening { job: visit.label.clone(), purpose, patience });
        let opening = opening.map_err(|cause| Error::during("cannot start the runner", cause))?;
        let is_reconnecting = visit.give_up_at.is_some() || visit.is_connection_reused;
        visit.stage = visit.stage.max(Stage::Repeatable);
        if let Some((runner, greeting)) = standby::recall(visit, connection).await? {
            return Ok(Self { unread: Some(greeting), ..Self::new(visit, runner) });
        }
        let link = visit.within_limits(brine_thin::start(connection, &visit.reach.launch, &opening)).await?;
        let Link { reader, writer, process, warnings, deployed, has_bundle } = link.map_err(|error| {
            let message = format!("{}: {error}", error.stage());
            // A host that is shutting down or starting up may refuse in any way.
            if is_resuming || is_reconnecting || is_loss(&error) {
                Trouble::Lost(message)
            } else {
                Error::new(message).into()
            }
        })?;
        for message in warnings {
            visit.job.recorder.record(Event::Notice { host: visit.host.id.clone(), message });
        }
        tracing::debug!("{}: the runner has started{}", visit.host.id, if deployed { " from a new thin" } else { "" });
        let conversation = Conversation::new(reader, writer, visit.job.answers());
        if let Some(output) = &mut visit.output {
            output.interrupt();
            conversation.send(&ToRunner::Stream).await?;
        }
        let runner = Runner { conversation, process, started: Instant::now() };
        Ok(Self { is_resuming, has_bundle, ..Self::new(visit, runner) })
    }

    fn new(visit: &'a mut Visit, Runner { conversation, process, started }: Runner) -> Self {
        Self {
            visit,
            conversation,
            process,
            started,
            unread: None,
            is_resuming: false,
            has_bundle: false,
            setting: None,
        }
    }

    async fn start(&mut self) -> Result<Outcome, Trouble> {
        let job = self.visit.job.clone();
        let answered = job.unless_interrupted(Interrupt::Stop, self.greet_and_prepare()).await;
        let answered = answered.ok_or_else(|| Error::new(format!("{INTERRUPTED} before it began here")))?;
        if let Some(outcome) = answered? {
            return Ok(outcome);
        }
        let Some(dispatch) = &self.visit.dispatch else { return Err(out_of_turn()) };
        if dispatch.is_for_bundle && !self.has_bundle {
            return Err(Error::new("the Salt Bundle went away before the job began; nothing was run").into());
        }
        let (setting, execute) = (dispatch.setting.clone(), dispatch.execute.clone());
        self.visit.results.plan = dispatch.plan.clone();
        if let Some(plan) = &dispatch.plan {
            job.recorder.record(Event::Planned { host: self.visit.host.id.clone(), states: plan.steps.len() });
        }
        let was_sent_before = self.visit.stage == Stage::Undelivered || job.from_backlog.is_some();
        if self.visit.task.changes_host() {
            self.visit.stage = Stage::Sent;
        }
        tracing::debug!("{}: sending the work, {} bytes", self.visit.host.id, setting.len() + execute.len());
        self.send_after_setting(setting, execute).await;
        match self.follow().await {
            Err(Trouble::Undelivered) if !was_sent_before => {
                Ok(Outcome::error(format!("job {} has already been started here, and is not run again", job.jid)))
            }
            followed => followed,
        }
    }

    /// `Some` if no work is left for the host.
    async fn greet_and_prepare(&mut self) -> Result<Option<Outcome>, Trouble> {
        let Greeting { grains, boot, warning } = self.greeting().await?;
        self.visit.job.recorder.record(Event::Reached { host: self.visit.host.id.clone(), boot: boot.clone() });
        if self.visit.job.only_boot().is_some_and(|meant| meant != boot) {
            return Ok(Some(Outcome::error(
                "the host restarted before the job for its last boot began; nothing was run",
            )));
        }
        self.visit.boot = boot;
        if let Some(message) = warning.map(|warning| brine_transport::printable(warning.as_bytes())) {
            self.visit.job.recorder.record(Event::Notice { host: self.visit.host.id.clone(), message });
        }
        if self.visit.dispatch.is_none() {
            match self.prepare(grains).await? {
                Preparation::Answered(outcome) => return Ok(Some(outcome)),
                Preparation::Work(dispatch) => self.visit.dispatch = Some(dispatch),
            }
        }
        Ok(None)
    }

    async fn greeting(&mut self) -> Result<Greeting, Trouble> {
        let holder = match self.next().await? {
            ToMaster::Waiting(holder) => holder.as_ref().map(JobLabel::to_string),
            other => return as_greeting(other),
        };
        self.visit.record_wait(holder.clone());
        self.visit.slot = None;
        let deadline = self.visit.queue_deadline;
        let message = tokio::select! {
            message = self.next() => message,
            () = until(deadline) => return Err(gave_up_waiting(holder.as_deref()).into()),
        };
        self.visit.take_slot().await;
        as_greeting(message?)
    }

    async fn prepare(&mut self, grains: Map) -> Result<Preparation, Trouble> {
        let (calls, mut called) = mpsc::channel(1);
        let (job, task, host) = (self.visit.job.clone(), self.visit.task.clone(), self.visit.host.clone());
        let remote = Remote { calls, has_bundle: self.has_bundle, whereabouts: self.visit.reach.whereabouts.clone() };
        let mut preparing = std::pin::pin!(on_own_thread(move || prepare(&job, &task, &host, grains, remote)));
        loop {
            tokio::select! {
                prepared = &mut preparing => return Ok(prepared?),
                Some(call) = called.recv() => self.relay(call).await?,
            }
        }
    }

    async fn relay(&mut self, call: HostCall) -> Result<(), Trouble> {
        if call.changes_host {
            self.visit.stage = Stage::Unrepeatable;
        }
        self.send_after_setting(call.setting, call.call).await;
        let ToMaster::Returned(returned) = self.next().await? else { return Err(out_of_turn()) };
        let _ = call.reply.send(returned);
        Ok(())
    }

    async fn send_after_setting(&mut self, setting: Frame, frame: Frame) {
        if !self.setting.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, &setting)) {
            self.conversation.send_frame(setting.clone()).await;
            self.setting = Some(setting);
        }
        self.conversation.send_frame(frame).await;
    }

    /// Collects progress until the work ends, and passes on the user's interruptions.
    async fn follow(&mut self) -> Result<Outcome, Trouble> {
        let job = self.visit.job.clone();
        let (mut passed_on, mut deadline) = (Interrupt::None, None);
        loop {
            let message = tokio::select! {
                message = self.conversation.next() => self.sift(message).await?,
                level = job.interrupted_beyond(passed_on) => {
                    passed_on = level;
                    let is_kill = level == Interrupt::Kill || self.visit.stage != Stage::Sent;
                    self.conversation.send(if is_kill { &ToRunner::Kill } else { &ToRunner::Stop }).await?;
                    deadline = is_kill.then(|| Instant::now() + PARTING);
                    continue;
                }
                () = until(deadline) => return Err(Error::new(format!("{INTERRUPTED}, and may still be running")).into()),
            };
            match message {
                ToMaster::Progress(progress) => {
                    if let Some(returned) = self.note(progress)? {
                        return Ok(std::mem::take(&mut self.visit.results).complete(returned));
                    }
                }
                ToMaster::Output { pid, is_stderr, bytes } => self.pass_on(pid, is_stderr, &bytes)?,
                other => return Err(self.explain(other)),
            }
        }
    }

    fn pass_on(&mut self, pid: u32, is_stderr: bool, bytes: &[u8]) -> Result<(), Trouble> {
        let Visit { output: Some(output), job, host, .. } = self.visit else { return Err(out_of_turn()) };
        output.take(&job.recorder, &host.id, pid, is_stderr, bytes);
        Ok(())
    }

    /// `Some` at the work's end.
    fn note(&mut self, progress: Progress) -> Result<Option<Result<Return>>, Trouble> {
        let (host, results) = (self.visit.host.id.clone(), &mut self.visit.results);
        self.visit.give_up_at = None;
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
        self.visit.job.recorder.record(event);
        Ok(None)
    }

    /// What it means that a runner has no more progress to give.
    fn explain(&mut self, message: ToMaster) -> Trouble {
        let visit = &mut *self.visit;
        match message {
            // An earlier attempt did deliver the work: rejoin that.
            ToMaster::Duplicate if !self.is_resuming => Trouble::Undelivered,
            ToMaster::Missing { boot } | ToMaster::Died { boot } if boot != visit.boot => {
                Trouble::Final("the host restarted while the job ran".into(), Unseen::Unknown)
            }
            ToMaster::Missing { .. } if self.is_resuming && visit.results.seen() == 0 => {
                visit.stage = Stage::Undelivered;
                Trouble::Undelivered
            }
            ToMaster::Missing { .. } => Trouble::Final("the host has lost the job's record".into(), Unseen::Unknown),
            ToMaster::Died { .. } => Trouble::Final("the job's runner died".into(), Unseen::NotRun),
            _ => out_of_turn(),
        }
    }

    async fn next(&mut self) -> Result<ToMaster, Trouble> {
        loop {
            let message = if self.unread.is_some() { Ok(self.unread.take()) } else { self.conversation.next().await };
            match self.sift(message).await? {
                ToMaster::Output { pid, is_stderr, bytes } => self.pass_on(pid, is_stderr, &bytes)?,
                message => return Ok(message),
            }
        }
    }

    /// Turns a runner's failure, or its end, into trouble.
    async fn sift(&self, message: Result<Option<ToMaster>>) -> Result<ToMaster, Trouble> {
        match message? {
            Some(ToMaster::Failed(error)) => return Err(Trouble::Final(error.to_string(), Unseen::NotRun)),
            Some(message) => return Ok(message),
            None => {}
        }
        let exit = timeout(PARTING, self.process.exit()).await.unwrap_or(Exit::Lost);
        if exit == Exit::Lost {
            return Err(Trouble::Lost("the connection was lost".into()));
        }
        // The record will say what became of the work, unless reading it is what failed.
        let can_ask_record = self.visit.stage == Stage::Sent && !(self.is_resuming && exit == Exit::Code(1));
        let cause = format!("the runner ended early ({})", Ending { exit, said: self.process.stderr_tail() });
        Err(if can_ask_record { Trouble::Lost(cause) } else { Trouble::Final(cause, Unseen::Unknown) })
    }

    /// The host keeps its record of the job until the journal is sure to have the return.
    async fn conclude(&mut self, outcome: Outcome) {
        let job = self.visit.job.clone();
        job.conclude(&self.visit.host.id, outcome);
        if self.visit.stage == Stage::Sent
            && tokio::task::spawn_blocking(move || job.recorder.make_durable()).await.unwrap_or(false)
        {
            let _ = self.conversation.send(&ToRunner::Collected).await;
        }
    }

    /// Waits for the runner's exit where something still has to happen on the host: a wipe, or clearing the record.
    async fn close(self) {
        let is_awaited = self.visit.reach.launch.wipe || self.visit.stage == Stage::Sent;
        let parting = async {
            self.conversation.close().await;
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

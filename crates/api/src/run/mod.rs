//! Carries out permitted calls.

mod returns;

use axum::http::StatusCode;
use brine_daemon::backlog::{BacklogJob, BacklogWork};
use brine_daemon::events::start_of;
use brine_functions::Error;
use brine_master::{Interrupt, Job};
use brine_orchestrate::MasterJob;
use brine_store::event::{Event, JobStart};
use brine_store::journal::Entry;
use brine_value::{Value, map};
use tokio::sync::{mpsc, watch};

use crate::admission::Admission;
use crate::auth::{Granted, Permit, UnverifiedClient};
use crate::call::{CallOptions, Work};
use crate::problem::Problem;

#[derive(Default)]
pub struct Answers {
    pub returns: Vec<Value>,
    pub warnings: Vec<String>,
    /// What kept the next call, and so all after it, from starting.
    pub problem: Option<Problem>,
}

/// Runs the calls one after another.
pub async fn run_all(
    unverified: &UnverifiedClient,
    permits: Vec<Permit>,
    admission: Admission,
) -> Result<Answers, Problem> {
    let own = unverified.clone();
    let running = admission.spawn(async move {
        let mut answers = Answers::default();
        for permit in permits {
            let mut granted = permit.redeem();
            answers.warnings.append(&mut granted.call_options.warnings);
            match run(&own, granted).await {
                Ok(value) => answers.returns.push(value),
                Err(problem) => {
                    answers.problem = Some(problem);
                    break;
                }
            }
        }
        answers
    });
    running.await.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "brine met an internal error"))
}

async fn run(unverified: &UnverifiedClient, Granted { origin, call_options, work }: Granted) -> Result<Value, Problem> {
    let master = &unverified.setup.master;
    let (watcher, entries) = mpsc::unbounded_channel();
    let (jid, interrupt) = (call_options.jid.clone(), watch::channel(Interrupt::None).1);
    let (ran, (start, returned)) = match work {
        work if call_options.client.is_async() => {
            let work = match work {
                Work::Hosts { target, order, job_options } => {
                    BacklogWork::Hosts { targeted: target, order, job_options: job_options.into(), boot: None }
                }
                Work::Runner { function, args } => BacklogWork::Runner { function, args },
            };
            match brine_daemon::backlog::submit(master, BacklogJob { jid, key: None, origin, work }).await {
                Ok(start) => (Ok(()), (start.inspect(|start| audit(unverified, &call_options, start)), Vec::new())),
                Err(error) => (Err(error), (None, Vec::new())),
            }
        }
        Work::Hosts { target, order, job_options } => {
            let mut job = Job::new(target, order, interrupt);
            (job.jid, job.origin, job.job_options) = (jid, origin, job_options);
            tokio::join!(master.run(job, watcher), collect(unverified, &call_options, entries))
        }
        Work::Runner { function, args } => {
            let running = brine_orchestrate::run_on_master_for(
                master,
                origin,
                MasterJob { jid, function, args, interrupt },
                watcher,
            );
            let (ran, collected) = tokio::join!(running, collect(unverified, &call_options, entries));
            (ran.map(drop), collected)
        }
    };
    match start {
        Some(start) => Ok(returns::shape(&call_options, start, returned)),
        None => Err(not_started(unverified, &call_options, ran.err()).await),
    }
}

async fn not_started(unverified: &UnverifiedClient, call_options: &CallOptions, error: Option<Error>) -> Problem {
    let cause = error.map(|error| error.to_string()).unwrap_or_default();
    match &call_options.jid {
        Some(jid) if matches!(start_of(&unverified.setup.master.store().journal, jid).await, Ok(Some(_))) => {
            Problem::new(StatusCode::CONFLICT, cause)
        }
        _ => Problem::unavailable(format_args!("the job was not started: {cause}")),
    }
}

/// The job's start and its returns. A runner's own return comes after those of the runners that it started.
async fn collect(
    unverified: &UnverifiedClient,
    call_options: &CallOptions,
    mut entries: mpsc::UnboundedReceiver<Entry>,
) -> (Option<JobStart>, Vec<Entry>) {
    let (mut first, mut returns, mut open) = (None, Vec::new(), 0);
    while let Some(entry) = entries.recv().await {
        match entry.event {
            Event::Started(start) => {
                open += 1;
                if first.is_none() {
                    audit(unverified, call_options, &start);
                    first = Some(start);
                }
            }
            Event::Returned(_) => returns.push(entry),
            Event::Notice { host, message } => tracing::warn!("{host}: {message}"),
            Event::Ended if open == 1 => break,
            Event::Ended => open -= 1,
            _ => {}
        }
    }
    (first, returns)
}

/// Arguments are left to the journal, since they may be secrets.
fn audit(unverified: &UnverifiedClient, call_options: &CallOptions, start: &JobStart) {
    let details = map! {
        "user" => &start.user,
        "eauth" => start.eauth.clone(),
        "from" => unverified.address.to_string(),
        "client" => call_options.client.name(),
        "fun" => &start.function,
        "tgt" => &start.target,
        "tgt_type" => &start.target_type,
        "hosts" => start.hosts.join(","),
        "jid" => start.jid.as_str(),
    };
    unverified.setup.audit.note("job", details);
}

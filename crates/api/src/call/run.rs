//! Carries out permitted calls.

use axum::http::StatusCode;
use brine_functions::Error;
use brine_master::event::{Event, JobStart};
use brine_master::journal::Entry;
use brine_master::{Errand, ErrandWork, Interrupt, Job, RunnerJob};
use brine_value::{Value, map};
use tokio::sync::{mpsc, watch};

use super::{Manner, Work, returns};
use crate::auth::{Granted, Permit, Visitor};
use crate::daemon::Admission;
use crate::events::start_of;
use crate::problem::Problem;

#[derive(Default)]
pub struct Answers {
    pub returns: Vec<Value>,
    pub warnings: Vec<String>,
    /// What kept the next call, and so all after it, from starting.
    pub problem: Option<Problem>,
}

/// One after another, on a task of their own, so that a caller who hangs up ends none of them.
pub async fn run_all(visitor: &Visitor, permits: Vec<Permit>, admission: Admission) -> Result<Answers, Problem> {
    let own = visitor.clone();
    let running = visitor.daemon.work.spawn(async move {
        let mut answers = Answers::default();
        for permit in permits {
            let mut granted = permit.redeem();
            answers.warnings.append(&mut granted.manner.warnings);
            match run(&own, granted).await {
                Ok(value) => answers.returns.push(value),
                Err(problem) => {
                    answers.problem = Some(problem);
                    break;
                }
            }
        }
        drop(admission);
        answers
    });
    running.await.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "brine met an internal error"))
}

async fn run(visitor: &Visitor, Granted { origin, manner, work }: Granted) -> Result<Value, Problem> {
    let master = &visitor.setup.master;
    let (watcher, entries) = mpsc::unbounded_channel();
    let (jid, interrupt) = (manner.jid.clone(), watch::channel(Interrupt::None).1);
    let (ran, (start, returned)) = match work {
        work if manner.client.is_async() => {
            let work = match work {
                Work::Hosts { target, order, choices } => {
                    ErrandWork::Hosts { targeted: target, order, choices: choices.into(), boot: None }
                }
                Work::Runner { function, args } => ErrandWork::Runner { function, args },
            };
            match master.submit(Errand { jid, key: None, origin, work }).await {
                Ok(start) => (Ok(()), (start.inspect(|start| audit(visitor, &manner, start)), Vec::new())),
                Err(error) => (Err(error), (None, Vec::new())),
            }
        }
        Work::Hosts { target, order, choices } => {
            let mut job = Job::new(target, order, interrupt);
            (job.jid, job.origin, job.choices) = (jid, origin, choices);
            tokio::join!(master.run(job, watcher), collect(visitor, &manner, entries))
        }
        Work::Runner { function, args } => {
            let running = master.run_runner_for(origin, RunnerJob { jid, function, args, interrupt }, watcher);
            let (ran, collected) = tokio::join!(running, collect(visitor, &manner, entries));
            (ran.map(drop), collected)
        }
    };
    match start {
        Some(start) => Ok(returns::shape(&manner, start, returned)),
        None => Err(not_started(visitor, &manner, ran.err()).await),
    }
}

async fn not_started(visitor: &Visitor, manner: &Manner, error: Option<Error>) -> Problem {
    let cause = error.map(|error| error.to_string()).unwrap_or_default();
    match &manner.jid {
        Some(jid) if matches!(start_of(&visitor.daemon, jid).await, Ok(Some(_))) => {
            Problem::new(StatusCode::CONFLICT, cause)
        }
        _ => Problem::unavailable(format_args!("the job was not started: {cause}")),
    }
}

/// The job's start and its returns. A runner's own return comes after those of the runners that it started.
async fn collect(
    visitor: &Visitor,
    manner: &Manner,
    mut entries: mpsc::UnboundedReceiver<Entry>,
) -> (Option<JobStart>, Vec<Entry>) {
    let (mut first, mut returns, mut open) = (None, Vec::new(), 0);
    while let Some(entry) = entries.recv().await {
        match entry.event {
            Event::Started(start) => {
                open += 1;
                if first.is_none() {
                    audit(visitor, manner, &start);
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
fn audit(visitor: &Visitor, manner: &Manner, start: &JobStart) {
    let details = map! {
        "user" => &start.user,
        "eauth" => start.eauth.clone(),
        "from" => visitor.address.to_string(),
        "client" => manner.client.name(),
        "fun" => &start.function,
        "tgt" => &start.target,
        "tgt_type" => &start.target_type,
        "hosts" => start.hosts.join(","),
        "jid" => start.jid.as_str(),
    };
    visitor.setup.audit.note("job", details);
}

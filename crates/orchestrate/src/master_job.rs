//! Starts a job on the master, for the command line, the API and the backlog.

use std::sync::Arc;

use brine_functions::{Args, Result, Return};
use brine_master::{Interrupt, Master, Origin, Outcome, Recorder};
use brine_store::event::{Jid, JobStart};
use brine_store::journal::Entry;
use tokio::sync::{mpsc, watch};

use crate::functions_on_master::registries;
use crate::orchestrator::{Orchestrator, with_context};

pub struct MasterJob {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    pub function: String,
    pub args: Args,
    pub interrupt: watch::Receiver<Interrupt>,
}

/// Runs a function of `brine run` to its end. `watcher` gets its events, and those of the functions that it starts.
pub async fn run_on_master(
    master: &Arc<Master>,
    job: MasterJob,
    watcher: mpsc::UnboundedSender<Entry>,
) -> Result<Return> {
    run_on_master_for(master, Origin::this_user(), job, watcher).await
}

/// Does what [`run_on_master`] does, in the name of `origin`.
pub async fn run_on_master_for(
    master: &Arc<Master>,
    origin: Origin,
    job: MasterJob,
    watcher: mpsc::UnboundedSender<Entry>,
) -> Result<Return> {
    let MasterJob { jid, function, args, interrupt } = job;
    let run = move |master: &_, shared: &_| Orchestrator::run(master, shared, jid, None, &function, args);
    with_context(master, registries(), origin, interrupt, watcher, run).await
}

/// Runs a function whose journal the backlog began and will end.
pub async fn run_accepted(
    master: &Arc<Master>,
    start: JobStart,
    name: String,
    args: Args,
    recorder: Arc<Recorder>,
    interrupt: watch::Receiver<Interrupt>,
) {
    let (origin, host, journal) = (Origin::of(&start), start.master_id, recorder.clone());
    let run = move |master: &_, shared: &_| Orchestrator::run_begun(master, shared, start.jid, recorder, &name, args);
    let watcher = mpsc::unbounded_channel().0;
    let returned = with_context(master, registries(), origin, interrupt, watcher, run).await;
    journal.record(Outcome::of_call(returned).of(&host));
}

//! A runner that has only read waits on its connection for another such job, which then costs one round trip and
//! starts no process. A job that may change the host always gets a new one, by way of the login shell and sudo.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use brine_thin::Launch;
use brine_transport::{Connection, Process};
use brine_wire::{ToMaster, ToRunner};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::attempt::Trouble;
use super::conversation::Conversation;
use super::visit::{Stage, Visit};

/// For so long after its start, a runner may miss a change to sudo's rules or to the login's environment.
const LIFETIME: Duration = Duration::from_secs(30);

pub struct Runner {
    pub conversation: Conversation,
    pub process: Process,
    pub started: Instant,
}

struct Standby {
    launch: Launch,
    runner: Arc<Mutex<Option<Runner>>>,
    _dismissal: JoinSet<()>,
}

fn take(runner: &Mutex<Option<Runner>>) -> Option<Runner> {
    runner.lock().unwrap_or_else(PoisonError::into_inner).take()
}

/// Whether the visit could leave a runner, or use one that was left.
pub fn suits(visit: &Visit) -> bool {
    let Launch { wipe, regen, .. } = visit.reach.launch;
    let only_reads = visit.stage == Stage::Repeatable && !visit.task.changes_host();
    only_reads && visit.output.is_none() && !wipe && !regen
}

pub fn leave(runner: Runner, visit: &Visit, connection: &Connection) {
    runner.conversation.answer_from(None);
    let end = runner.started + LIFETIME;
    let runner = Arc::new(Mutex::new(Some(runner)));
    let (mut dismissal, dismissed) = (JoinSet::new(), runner.clone());
    dismissal.spawn(async move {
        sleep_until(end).await;
        take(&dismissed);
    });
    connection.attach(Standby { launch: visit.reach.launch.clone(), runner, _dismissal: dismissal });
}

/// The runner that was left on `connection`, and its greeting to this job. One that does not suit is dismissed.
pub async fn recall(visit: &Visit, connection: &Connection) -> Result<Option<(Runner, ToMaster)>, Trouble> {
    let launch = &visit.reach.launch;
    let standby = connection.detach::<Standby>().filter(|standby| suits(visit) && standby.launch == *launch);
    let Some(mut runner) = standby.and_then(|standby| take(&standby.runner)) else { return Ok(None) };
    runner.conversation.answer_from(Some(visit.job.answers()));
    runner.conversation.send(&ToRunner::Next { job: visit.label.clone(), grains: visit.task.needs_grains() }).await?;
    match visit.within_limits(timeout(launch.timeout, runner.conversation.next())).await? {
        Ok(greeting) => Ok(greeting?.map(|greeting| (runner, greeting))),
        Err(_) => Err(Trouble::Lost("the host does not answer".into())),
    }
}

//! Jobs that no caller waits for. They go into the store's backlog, from where any daemon runs them, and from where
//! another picks them up if that one dies.

mod claimed;
mod stored;

use std::sync::Arc;

use brine_functions::{Args, Result, fail};
use brine_store::backlog::{Submission, Submitted};

pub use self::claimed::start_claimed;
use self::stored::Stored;
use brine_master::on_blocking_thread;
use brine_master::{JobOptions, JobRequest, Master, Origin, Targeted};
use brine_orchestrate::functions_on_master;
use brine_store::event::{Jid, JobStart};

pub struct BacklogJob {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    /// Of errands with the same key, only the first is accepted.
    pub key: Option<String>,
    pub origin: Origin,
    pub work: BacklogWork,
}

pub enum BacklogWork {
    Hosts {
        targeted: Targeted,
        order: JobRequest,
        job_options: Box<JobOptions>,
        /// Run only in this boot of the host.
        boot: Option<String>,
    },
    Runner {
        function: String,
        args: Args,
    },
}

/// Returns once the job would survive a power cut; with `None`, if its key has been used before.
pub async fn submit(
    master: &Arc<Master>,
    BacklogJob { jid: given, key, origin, work }: BacklogJob,
) -> Result<Option<JobStart>> {
    let jid = given.clone().unwrap_or_else(Jid::now);
    let (start, stored) = match work {
        BacklogWork::Hosts { targeted, order, job_options, boot } => {
            let (start, mut stored) = (master.describe(jid, &order, &targeted, origin), Stored::new(&order)?);
            let recipe = master.recipe(&order, &targeted, &job_options);
            (stored.job_options, stored.boot, stored.undecided) = (*job_options, boot, targeted.undecided);
            (JobStart { recipe, ..start }, stored)
        }
        BacklogWork::Runner { function, args } => {
            functions_on_master::registries().find(master, &function)?;
            let start = brine_orchestrate::describe_master_job(master, jid, &function, &args, origin);
            let mut stored = Stored::new(&JobRequest::Call { function, args })?;
            stored.is_runner = true;
            (start, stored)
        }
    };
    let mut submission = Submission { start, order: stored.write()? };
    let backlog = master.store().backlog.clone();
    on_blocking_thread(move || {
        loop {
            match (backlog.submit(key.as_deref(), &submission)?, &given) {
                (Submitted::Accepted, _) => return Ok(Some(submission.start)),
                (Submitted::KeyTaken, _) => return Ok(None),
                (Submitted::JidTaken, Some(jid)) => fail!("job {jid} exists already, and is not run again"),
                (Submitted::JidTaken, None) => submission.start.jid = Jid::now(),
            }
        }
    })
    .await
}

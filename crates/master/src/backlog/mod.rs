//! Jobs that no caller waits for. They go into the store's backlog, from where any daemon runs them, and from where
//! another picks them up if that one dies.

mod share;
mod stored;

use std::sync::Arc;

use brine_functions::{Args, Result, fail};
use brine_store::backlog::{Submission, Submitted};

use self::stored::Stored;
use crate::blocking::on_blocking_thread;
use crate::event::{Jid, JobStart};
use crate::{Choices, Master, Order, Origin, Targeted, runners};

pub struct Errand {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    /// Of errands with the same key, only the first is accepted.
    pub key: Option<String>,
    pub origin: Origin,
    pub work: ErrandWork,
}

pub enum ErrandWork {
    Hosts {
        targeted: Targeted,
        order: Order,
        choices: Box<Choices>,
        /// Run only in this boot of the host.
        boot: Option<String>,
    },
    Runner {
        function: String,
        args: Args,
    },
}

impl Master {
    /// Returns once the job would survive a power cut; with `None`, if its key has been used before.
    pub async fn submit(
        self: &Arc<Self>,
        Errand { jid: given, key, origin, work }: Errand,
    ) -> Result<Option<JobStart>> {
        let jid = given.clone().unwrap_or_else(Jid::now);
        let (start, stored) = match work {
            ErrandWork::Hosts { targeted, order, choices, boot } => {
                let (start, mut stored) = (self.describe(jid, &order, &targeted, origin), Stored::new(&order)?);
                let recipe = self.recipe(&order, &targeted.target, &choices);
                (stored.choices, stored.boot, stored.undecided) = (*choices, boot, targeted.undecided);
                (JobStart { recipe, ..start }, stored)
            }
            ErrandWork::Runner { function, args } => {
                runners::find(&function)?;
                let start = self.describe_runner(jid, &function, &args, origin);
                let mut stored = Stored::new(&Order::Call { function, args })?;
                stored.is_runner = true;
                (start, stored)
            }
        };
        let mut submission = Submission { start, order: stored.write()? };
        let backlog = self.store.backlog.clone();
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
}

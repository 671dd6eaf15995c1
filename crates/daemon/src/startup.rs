//! Submits the states that a host gets once in each boot, and reports those that fail.

use std::sync::Arc;

use brine_functions::Result;
use brine_master::{Master, Origin, Target, TargetKind, Targeted};
use brine_roster::Host;
use brine_store::event::{HostReturn, JobStart};
use brine_store::feed::Feed;
use brine_value::{Map, map};

use crate::backlog::{self, BacklogJob, BacklogWork};
use crate::boot::Boot;
use crate::events::{About, SaltEvent};
use crate::metrics::Counts;
use crate::startup_request::{self, KEY};
use crate::triggers::Triggers;

pub fn only(host: Host) -> Targeted {
    Targeted { target: Target::new(&host.id, TargetKind::List), hosts: vec![host], undecided: Vec::new() }
}

#[derive(Clone)]
pub struct Startup {
    pub feed: Arc<dyn Feed>,
    pub triggers: Arc<Triggers>,
    pub runs: Counts,
}

impl Startup {
    /// An error means that the store did not take the job.
    pub async fn submit(&self, master: &Arc<Master>, host: Host, boot: &Boot) -> Result<()> {
        match startup_request::read(master.config(), Some(&host)) {
            Ok(None) => {}
            Ok(Some(order)) => {
                let (targeted, key) = (only(host), Some(boot.key(KEY)));
                let work =
                    BacklogWork::Hosts { targeted, order, job_options: Box::default(), boot: Some(boot.id.clone()) };
                let origin = Origin { user: KEY.into(), causes: vec![KEY.into()], ..Origin::default() };
                backlog::submit(master, BacklogJob { jid: None, key, origin, work }).await?;
            }
            Err(error) => {
                self.report_failure(&host.id, &error.to_string(), map! { "return" => error.to_string() }).await
            }
        }
        Ok(())
    }

    /// Takes the return of any job of the backlog.
    pub async fn note_return(&self, start: &JobStart, returned: HostReturn) {
        if start.causes != [KEY] {
            return;
        }
        if !returned.failed {
            return self.runs.count_outcome(false);
        }
        let cause = format!("see `brine run jobs.lookup_jid {}`", start.jid);
        self.report_failure(&returned.host, &cause, map! { "jid" => start.jid.as_str(), "return" => returned.value })
            .await;
    }

    async fn report_failure(&self, host: &str, cause: &str, mut data: Map) {
        self.runs.count_outcome(true);
        tracing::error!("{host}: {KEY} failed: {cause}");
        data.insert("id", host);
        // A return may hold secrets, so this is not shown to all who may call the host.
        let event = SaltEvent::new(format!("salt/minion/{host}/{KEY}/failed"), data, About::Anything);
        if let Err(error) = event.announce(&self.feed).await {
            tracing::warn!("{error}");
        }
        self.triggers.hear(&event).await;
    }
}

//! The roster's `ssh_pre_flight`, which runs within the job's turn and before a runtime is chosen.

use brine_functions::Error;
use brine_thin::{Admission, Applicant, Gate};
use brine_transport::Connection;
use brine_wire::{LockNote, PARENT_VARIABLE};

use super::host_job::{AttemptError, HostJob, gave_up_waiting, until};
use super::task::Task;

pub async fn run_if_due(host_job: &mut HostJob, connection: &Connection) -> Result<(), AttemptError> {
    let (host, launch) = (host_job.host.clone(), host_job.connection_settings.launch.clone());
    let Some(path) = host.ssh_pre_flight.as_ref().filter(|_| !matches!(*host_job.task, Task::Raw(_))) else {
        return Ok(());
    };
    let doing = format!("ssh_pre_flight {}", path.display());
    let failed = |cause: brine_thin::Error| AttemptError::during(&doing, &cause);
    let master = &host_job.job.master;
    let parent = master.started_within.as_ref().map(ToString::to_string);
    let applicant = Applicant {
        insists: master.config.keys.ssh_run_pre_flight && !matches!(*host_job.task, Task::Probe(..)),
        note: &serde_json::to_string(&LockNote::new(host_job.label.clone()))
            .map_err(|cause| Error::during(&doing, cause))?,
        parent: parent.as_deref(),
    };
    let mut gate = Gate::approach(connection, &launch, &applicant).await.map_err(failed)?;
    let mut admission = gate.admission().await;
    if let Ok(Admission::Waiting(note)) = &admission {
        let holder = serde_json::from_str(note).ok().map(|note: LockNote| note.job.to_string());
        host_job.record_wait(holder.clone());
        host_job.slot = None;
        admission = tokio::select! {
            admission = gate.admission() => admission,
            () = until(host_job.queue_deadline) => return Err(gave_up_waiting(holder.as_deref()).into()),
        };
        host_job.take_slot().await;
    }
    if let Admission::Known = admission.map_err(failed)? {
        return Ok(());
    }
    let script = std::fs::read(path).map_err(|cause| Error::during(&doing, cause))?;
    let args = host.ssh_pre_flight_args.as_deref().unwrap_or_default();
    let variable = format!("{PARENT_VARIABLE}={}", host_job.label.key);
    gate.run(&script, args, &variable).await.map_err(failed)
}

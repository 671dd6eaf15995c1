//! Lets a process act on a job that it did not start.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use brine_error::{Error, Result};

use crate::event::Jid;
use crate::journal::{FileJournal, JobLog};

/// Says how firmly a job has been cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cancellation {
    /// The running states may finish.
    Stop,
    Kill,
}

pub trait Control: Send + Sync {
    /// Asks whichever process has the job, or gets it later, to end it.
    fn cancel(&self, jid: &Jid, cancellation: Cancellation) -> Result<()>;

    /// Returns the cancellations of any of `jids`. It does not wait for a store that is away.
    fn cancellations(&self, jids: &[Jid]) -> Result<Vec<(Jid, Cancellation)>>;

    /// Opens the journal of a job that is no longer active, so that late results can be added.
    fn continue_log(&self, jid: &Jid) -> Result<Box<dyn JobLog>>;
}

/// A cancellation is a bit of the journal's mode. It can thus be set on a full disk, and goes when the journal does.
const MODE_BITS: [(Cancellation, u32); 2] = [(Cancellation::Stop, 0o1000), (Cancellation::Kill, 0o100)];

impl Control for FileJournal {
    fn cancel(&self, jid: &Jid, cancellation: Cancellation) -> Result<()> {
        let path = self.path(jid);
        let bits: u32 = MODE_BITS.iter().filter(|(it, _)| *it == cancellation).map(|(_, bit)| bit).sum();
        let mode = fs::metadata(&path).map(|metadata| metadata.permissions().mode());
        let marked = mode.and_then(|mode| fs::set_permissions(&path, Permissions::from_mode(mode | bits)));
        marked.map_err(|cause| Error::during(format_args!("cannot mark the journal {}", path.display()), cause))
    }

    fn cancellations(&self, jids: &[Jid]) -> Result<Vec<(Jid, Cancellation)>> {
        let of_job = |jid: &Jid| {
            // A file system that keeps no modes shows the same bits for the group and for others.
            let mode =
                Some(fs::metadata(self.path(jid)).ok()?.permissions().mode()).filter(|mode| mode & 0o011 == 0)?;
            MODE_BITS.iter().rfind(|(_, bit)| mode & bit != 0).map(|&(cancellation, _)| (jid.clone(), cancellation))
        };
        Ok(jids.iter().filter_map(of_job).collect())
    }

    fn continue_log(&self, jid: &Jid) -> Result<Box<dyn JobLog>> {
        self.reopen(jid)
    }
}

//! A runner's offer to do a job: a file that proves, for as long as it exists, that the work has not begun.
//! [`brine_wire::delivery`] explains its part.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use brine_wire::delivery::{OfferStatus, Traces};
use brine_wire::{JobKey, JobLabel};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::record::{self, Record};
use crate::store::Store;

pub struct Offer {
    store: Store,
    key: JobKey,
    pub number: u64,
    /// The record that the offer becomes.
    draft: Record,
}

fn paths(store: &Store, key: &JobKey, number: u64) -> [PathBuf; 2] {
    ["open", "withdrawn"].map(|status| store.jobs().join(format!(".{key}.{number}.{status}")))
}

pub fn status(store: &Store, key: &JobKey, number: u64) -> OfferStatus {
    match paths(store, key, number).map(|path| path.exists()) {
        [true, _] => OfferStatus::Open,
        [false, true] => OfferStatus::Withdrawn,
        [false, false] => OfferStatus::Absent,
    }
}

/// Keeps the runner that made the offer from beginning, unless it has begun already.
pub fn withdraw(store: &Store, key: &JobKey, number: u64) -> io::Result<()> {
    let [open, withdrawn] = paths(store, key, number);
    match fs::rename(open, withdrawn) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed,
    }
}

/// Returns false if the job has made calls that change the host before, through another runner.
pub fn claim_calls(store: &Store, key: &JobKey) -> io::Result<bool> {
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(store.jobs().join(format!(".{key}.calls"))) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        created => created.and_then(|_| flush_names(store)).map(|()| true),
    }
}

fn flush_names(store: &Store) -> io::Result<()> {
    match rustix::fs::fsync(File::open(store.jobs())?) {
        // Some file systems cannot flush a folder, and a full disk must not keep out the job that would clean it.
        Err(Errno::INVAL | Errno::NOSPC) => Ok(()),
        flushed => Ok(flushed?),
    }
}

impl Offer {
    pub fn make(store: Store, job: &JobLabel) -> io::Result<Self> {
        let number = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let [open, _] = paths(&store, &job.key, number);
        Ok(Self { draft: Record::create(&store, &open, job)?, store, key: job.key.clone(), number })
    }

    /// Turns the offer into the job's record, and flushes that to the disk. Returns `None` if the job has been
    /// started before.
    pub fn begin(self) -> io::Result<Option<(Store, Record)>> {
        let Self { store, key, number, draft } = self;
        let traces = Traces { offer: status(&store, &key, number), record: record::status(&store, &key) };
        let [open, _] = paths(&store, &key, number);
        if traces.offer == OfferStatus::Absent {
            return Err(io::Error::other("the state folder was cleared while the job was being prepared"));
        }
        let renamed = match traces.may_begin() {
            true => rename_exclusively(&open, &record::path(&store, &key)),
            false => Err(Errno::EXIST),
        };
        match renamed {
            Ok(()) => flush_names(&store)?,
            Err(Errno::EXIST | Errno::NOENT) => return Ok(None),
            Err(cause) => return Err(cause.into()),
        }
        draft.mark_uncollected();
        Ok(Some((store, draft)))
    }

    /// Removes the offer, once the master has said that no work will come.
    pub fn discard(self) {
        let [open, _] = paths(&self.store, &self.key, self.number);
        let _ = fs::remove_file(open);
    }
}

fn rename_exclusively(from: &Path, to: &Path) -> Result<(), Errno> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS lacks the flag. The caller has just found the name free, under the host lock.
        Err(Errno::INVAL | Errno::NOSYS) => rustix::fs::rename(from, to),
        renamed => renamed,
    }
}

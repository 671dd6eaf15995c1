//! The host lock: a flock, held from the greeting to the job's end. The file says who holds it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use brine_wire::{JobLabel, LockNote};

use crate::store::Store;

/// The lock's file. It closes on `exec`, so a daemon that a state starts does not keep the lock.
pub struct LockFile(File);

/// Dropping it releases the lock.
pub struct Held(File);

impl LockFile {
    pub fn open(store: &Store) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(0o600).open(store.lock_file()).map(Self)
    }

    /// Gives the file back if another job has the lock.
    pub fn try_take(self, job: &JobLabel) -> io::Result<Result<Held, Self>> {
        match self.0.try_lock() {
            Ok(()) => Ok(Ok(self.sign(job))),
            Err(TryLockError::WouldBlock) => Ok(Err(self)),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    pub fn wait(self, job: &JobLabel) -> io::Result<Held> {
        while let Err(cause) = self.0.lock() {
            if cause.kind() != io::ErrorKind::Interrupted {
                return Err(cause);
            }
        }
        Ok(self.sign(job))
    }

    pub fn holder(&self) -> Option<JobLabel> {
        let mut text = [0; 4096];
        let length = self.0.read_at(&mut text, 0).ok()?;
        let line = text[..length].split(|&byte| byte == b'\n').next()?;
        serde_json::from_slice::<LockNote>(line).ok().map(|note| note.job)
    }

    /// The note is a courtesy: a full disk must not keep out the job that would clean it.
    fn sign(self, job: &JobLabel) -> Held {
        if let Ok(note) = serde_json::to_string(&LockNote::new(job.clone())) {
            let line = note + "\n";
            let _ = self.0.write_all_at(line.as_bytes(), 0).and_then(|()| self.0.set_len(line.len() as u64));
        }
        Held(self.0)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // A child between `fork` and `exec` shares the descriptor, so closing alone might not release it.
        let _ = self.0.unlock();
    }
}

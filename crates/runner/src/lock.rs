//! The host lock, which a job holds from its greeting to its end. It is two flocks, taken in this order:
//!
//! - The one on `/` keeps jobs apart whichever user they run as, and whatever happens to the state folders.
//! - The one on `lock` in the state folder goes with that file's note, which names the holder.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use brine_wire::{JobLabel, LockNote};

use crate::processes;
use crate::store::Store;

/// Holds the lock's open files. They close on `exec`, so a daemon that a state starts does not keep the lock.
pub struct HostLock {
    machine: File,
    note: File,
}

/// Dropping it releases the lock.
pub struct Held(HostLock);

impl HostLock {
    pub fn open(store: &Store) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        let note = options.read(true).write(true).create(true).truncate(false).mode(0o600).open(store.lock_file())?;
        Ok(Self { machine: File::open(Store::machine_root())?, note })
    }

    /// Gives the files back if another job has the lock.
    pub fn try_take(self, job: &JobLabel) -> io::Result<Result<Held, Self>> {
        match self.machine.try_lock().and_then(|()| self.note.try_lock()) {
            Ok(()) => Ok(Ok(self.sign(job))),
            Err(TryLockError::WouldBlock) => Ok(Err(self)),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    pub fn wait(self, job: &JobLabel) -> io::Result<Held> {
        while let Err(cause) = self.machine.lock().and_then(|()| self.note.lock()) {
            if cause.kind() != io::ErrorKind::Interrupted {
                return Err(cause);
            }
        }
        Ok(self.sign(job))
    }

    pub fn holder(&self) -> Option<JobLabel> {
        // A note that nobody has locked is stale: the holder uses another state folder.
        if self.note.try_lock_shared().and_then(|()| self.note.unlock().map_err(TryLockError::Error)).is_ok() {
            return processes::lock_holder();
        }
        let mut text = [0; 4096];
        let length = self.note.read_at(&mut text, 0).ok()?;
        let line = text[..length].split(|&byte| byte == b'\n').next()?;
        serde_json::from_slice::<LockNote>(line).ok().map(|note| note.job)
    }

    /// Writes the note if it can. A full disk must not keep out the job that would clean it.
    fn sign(self, job: &JobLabel) -> Held {
        if let Ok(note) = serde_json::to_string(&LockNote::new(job.clone())) {
            let line = note + "\n";
            let _ = self.note.write_all_at(line.as_bytes(), 0).and_then(|()| self.note.set_len(line.len() as u64));
        }
        Held(self)
    }
}

impl Held {
    /// Returns copies of the open files. A process that has them keeps the lock if this one dies.
    pub fn share(&self) -> io::Result<[File; 2]> {
        Ok([self.0.machine.try_clone()?, self.0.note.try_clone()?])
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Other processes may share the descriptors, so closing alone might not release them.
        let _ = (self.0.note.unlock(), self.0.machine.unlock());
    }
}

//! The folder in which a host keeps its lock and its job records: one for each machine and effective user.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_functions::{Result, fail};
use brine_system::accounts::User;
use rustix::fs::Access;
use rustix::process::geteuid;

/// Moves the folder. Jobs that disagree on it do not exclude each other, so it is for trials and tests.
const OVERRIDE_VARIABLE: &str = "BRINE_STATE_DIR";

pub struct Store(PathBuf);

impl Store {
    pub fn open() -> Result<Self> {
        let mut refusals = Vec::new();
        for folder in candidates() {
            match prepare(&folder) {
                Ok(()) => return Ok(Self(folder)),
                Err(cause) => refusals.push(format!("{}: {cause}", folder.display())),
            }
        }
        fail!("no folder can hold the host lock ({})", refusals.join("; "))
    }

    pub fn lock_file(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// The agent's, one folder for each Salt Bundle.
    pub fn bundle_caches(&self) -> PathBuf {
        self.0.join("venv")
    }

    pub fn jobs(&self) -> PathBuf {
        self.0.join("jobs")
    }
}

/// The home comes from the user database and not from the environment, which differs under `sudo`.
fn candidates() -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(folder) = std::env::var_os(OVERRIDE_VARIABLE) {
        return Box::new([folder.into()].into_iter());
    }
    let user = geteuid();
    let system = user.is_root().then(|| PathBuf::from("/var/lib/brine"));
    let home = std::iter::once_with(User::current).flatten().map(|user| user.home);
    let last_resort = PathBuf::from(format!("/var/tmp/.brine-state-{}", user.as_raw()));
    Box::new(system.into_iter().chain(home.map(|home| home.join(".local/state/brine"))).chain([last_resort]))
}

fn prepare(folder: &Path) -> io::Result<()> {
    let jobs = folder.join("jobs");
    if !jobs.is_dir() {
        // Other programs share the folders above it.
        folder.parent().map_or(Ok(()), fs::create_dir_all)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    // A link that someone else made would be as bad as a folder that someone else owns.
    for metadata in [fs::symlink_metadata(folder)?, fs::metadata(folder)?] {
        if metadata.uid() != geteuid().as_raw() || (metadata.is_dir() && metadata.mode() & 0o022 != 0) {
            return Err(io::Error::other("another user owns it or can write to it"));
        }
    }
    DirBuilder::new().recursive(true).mode(0o700).create(&jobs)?;
    Ok(rustix::fs::access(&jobs, Access::WRITE_OK)?)
}

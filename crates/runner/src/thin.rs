//! The folders in which the shim keeps runners, side by side. It starts a runner from within its own.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use crate::cleanup;

pub const EXECUTABLE: &str = "brine-runner";
/// A deployment that has not started its runner by then has been killed.
const DEPLOYMENT_TIME: Duration = Duration::from_secs(3600);

static IN_USE: OnceLock<File> = OnceLock::new();

/// A shared lock on its own executable tells a clean-up that this thin is in use.
pub fn mark_in_use() {
    if let Ok(executable) = File::open(std::env::args_os().next().unwrap_or_default()) {
        let _ = IN_USE.get_or_init(|| executable).lock_shared();
    }
}

/// The clean-ups of two releases would otherwise wait for each other.
pub fn unmark() {
    let _ = IN_USE.get().map(File::unlock);
}

/// Goes back to where the login began, or as near as this user may.
pub fn leave(start: &Path) -> io::Result<()> {
    let home = || std::env::set_current_dir(std::env::var_os("HOME").unwrap_or_default());
    std::env::set_current_dir(start).or_else(|_| home()).or_else(|_| std::env::set_current_dir("/"))
}

/// Removes this thin and those beside it, except what a job uses or is about to.
pub fn wipe() -> io::Result<()> {
    let own = std::env::current_dir()?;
    let is_shelf =
        |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".brine-"));
    let shelf = own.parent().filter(is_shelf).ok_or_else(|| io::Error::other("this is not the folder of a thin"))?;
    // From here on paths are relative, so that nobody who owns a folder further up can redirect them.
    std::env::set_current_dir("..")?;
    for entry in fs::read_dir(".")?.flatten() {
        if own.ends_with(entry.file_name()) || !is_arriving(&entry.path()) {
            cleanup::remove(&entry.path(), EXECUTABLE, false)?;
        }
    }
    // This fails while another thin remains.
    let _ = fs::remove_dir(shelf);
    Ok(())
}

/// Whether it is a young folder of the shim's, whose runner may not have started yet.
pub fn is_arriving(thin: &Path) -> bool {
    let name = thin.file_name().unwrap_or_default().as_encoded_bytes();
    let age = fs::symlink_metadata(thin).and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
    (name.starts_with(b"new-") || name.starts_with(b"once-")) && age <= Some(DEPLOYMENT_TIME)
}

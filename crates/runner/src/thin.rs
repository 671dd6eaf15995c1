//! The folders in which the shim keeps runners, side by side. It starts a runner from within its own.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

const EXECUTABLE: &str = "brine-runner";
/// A deployment that has not started its runner by then has been killed.
const DEPLOYMENT_TIME: Duration = Duration::from_secs(3600);

/// A shared lock on its own executable tells a clean-up that this thin is in use.
pub fn mark_in_use() -> Option<File> {
    let executable = File::open(std::env::args_os().next()?).ok()?;
    executable.lock_shared().ok().map(|()| executable)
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
        let name = entry.file_name();
        let is_private = [&b"new-"[..], b"once-"].iter().any(|kind| name.as_encoded_bytes().starts_with(kind));
        let age = entry.metadata().and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
        if !is_private || own.ends_with(&name) || age > Some(DEPLOYMENT_TIME) {
            remove_if_unused(&entry.path())?;
        }
    }
    // This fails while another thin remains.
    let _ = fs::remove_dir(shelf);
    Ok(())
}

fn remove_if_unused(thin: &Path) -> io::Result<()> {
    let executable = File::open(thin.join(EXECUTABLE));
    if executable.as_ref().is_ok_and(|executable| executable.try_lock().is_err()) {
        return Ok(());
    }
    match fs::remove_dir_all(thin) {
        // Another job has just wiped it, or has just deployed into it.
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty) => Ok(()),
        outcome => outcome,
    }
}

//! Finds programs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Searched after `PATH`, which for an SSH command often lacks the `sbin` folders.
pub const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where a program is, if it is installed.
pub fn which(program: impl AsRef<Path>) -> Option<PathBuf> {
    search(program.as_ref(), std::env::var_os("PATH").as_deref()).filter(|found| is_executable(found))
}

pub fn search(program: &Path, path: Option<&OsStr>) -> Option<PathBuf> {
    if program.as_os_str().as_bytes().contains(&b'/') {
        return Some(program.to_owned());
    }
    let folders = path.into_iter().chain([OsStr::new(STANDARD_PATH)]).flat_map(std::env::split_paths);
    folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(program)).find(|file| is_executable(file))
}

pub fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok() && file.is_file()
}

//! Files on this machine, with errors that name the path.

mod atomic;
mod flags;
mod permissions;
mod tree;
mod xattrs;

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use brine_error::{Error, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

pub use atomic::{Draft, write};
pub use brine_value::Mode;
pub use flags::Flags;
pub use permissions::Permissions;
pub use tree::{Entry, copy, copy_file, link, make_folders, refuse_root, remove, rename, walk};

/// Turns an I/O error into "cannot `verb` `path`: cause".
pub trait OrCannot<T> {
    fn or_cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> OrCannot<T> for std::result::Result<T, E> {
    fn or_cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::during(format_args!("cannot {verb} {}", path.display()), cause.into()))
    }
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// What is at `path`, following links.
pub fn stat(path: &Path) -> Result<Option<Metadata>> {
    if_present(fs::metadata(path)).or_cannot("examine", path)
}

/// What is at `path`, be it a link.
pub fn lstat(path: &Path) -> Result<Option<Metadata>> {
    if_present(fs::symlink_metadata(path)).or_cannot("examine", path)
}

/// A file's content, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).or_cannot("read", path)
}

/// For facts that a machine may not have: the text of a file, or nothing if it cannot be read.
pub fn read_or_empty(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Where a write to `path` would land: the end of its chain of links, whether or not that exists.
pub fn follow_links(path: &Path) -> Result<PathBuf> {
    const LONGEST_CHAIN: usize = 40;
    let mut current = path.to_owned();
    for _ in 0..LONGEST_CHAIN {
        let Ok(target) = fs::read_link(&current) else { return Ok(current) };
        current = parent(&current).join(target);
    }
    Err(rustix::io::Errno::LOOP).or_cannot("follow", path)
}

/// Returns the mode that a new file gets if nobody says otherwise.
pub fn new_file_mode() -> Mode {
    // Asking by system call means setting it, which other threads would feel.
    let status = read_or_empty("/proc/thread-self/status");
    let umask = status.lines().find_map(|line| Mode::parse(line.strip_prefix("Umask:")?));
    Mode::new(0o666 & !umask.map_or(0o022, Mode::bits))
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder.as_os_str().is_empty() => Path::new("."),
        other => other.unwrap_or(path),
    }
}

/// Whether removing `outer` would take `inner` with it, however the two are spelt.
pub fn is_within(inner: &Path, outer: &Path) -> bool {
    let real = |path: &Path| match path.file_name() {
        Some(name) => parent(path).canonicalize().ok().map(|folder| folder.join(name)),
        None => path.canonicalize().ok(),
    };
    real(inner).zip(real(outer)).is_some_and(|(inner, outer)| inner.starts_with(outer))
}

/// Creates an empty file if there is none, and sets its times: in seconds since 1970, or else to now.
pub fn touch(path: &Path, accessed: Option<i64>, modified: Option<i64>) -> Result<()> {
    if stat(path)?.is_none() {
        fs::File::options().append(true).create(true).open(path).or_cannot("create", path)?;
    }
    let time =
        |seconds: Option<i64>| Timespec { tv_sec: seconds.unwrap_or(0), tv_nsec: seconds.map_or(UTIME_NOW, |_| 0) };
    let times = Timestamps { last_access: time(accessed), last_modification: time(modified) };
    utimensat(CWD, path, &times, AtFlags::empty()).or_cannot("touch", path)
}

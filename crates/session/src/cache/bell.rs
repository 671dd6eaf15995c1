//! A named pipe by which anyone can wake a worker.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};

pub(super) struct Bell {
    path: PathBuf,
    pipe: File,
}

impl Bell {
    pub fn install(path: PathBuf) -> io::Result<Self> {
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
        Ok(Self { pipe: open_pipe(&path)?, path })
    }

    /// A full pipe has been rung already.
    pub fn ring(&self) {
        let _ = (&self.pipe).write(&[0]);
    }

    /// A bell that cannot be rung only delays its worker, which also looks by itself.
    pub fn ring_at(path: &Path) {
        if let Ok(mut pipe) = open_pipe(path) {
            let _ = pipe.write(&[0]);
        }
    }

    /// Whether nobody here listens, and nobody has rung for a day. The day spares those of other machines.
    pub fn is_abandoned(path: &Path) -> bool {
        let idle = path.symlink_metadata().and_then(|pipe| pipe.modified()).ok().and_then(|rung| rung.elapsed().ok());
        idle > Some(Duration::from_secs(86_400))
            && open(path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).is_err()
    }

    /// Returns when rung, after `patience`, or early on a signal.
    pub fn wait(&self, patience: Option<Duration>) {
        let timeout = patience.and_then(|patience| Timespec::try_from(patience).ok());
        let _ = poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], timeout.as_ref());
        while let Ok(1..) = (&self.pipe).read(&mut [0; 1024]) {}
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Both ends at once, so that the pipe never hangs up and no write raises SIGPIPE.
fn open_pipe(path: &Path) -> io::Result<File> {
    Ok(open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOFOLLOW, Mode::empty())?.into())
}

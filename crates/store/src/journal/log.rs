//! Appends to one job's file. What a full disk refuses is kept in memory and written later, and a file that was
//! deleted is put back.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_error::{Error, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, JobLog};
use crate::event::Event;
use crate::folder::create_private;

pub const FORMAT: u32 = 1;
/// Once this much is waiting for the disk, the progress of states is left out. The returns hold it too.
const MOST_DETAILS_KEPT: usize = 64 << 20;

/// A journal starts with this line.
#[derive(Serialize, Deserialize)]
pub struct Heading {
    pub format: u32,
}

pub fn failure(action: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::during(format_args!("cannot {action} the journal {}", path.display()), cause)
}

fn line(content: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(content)?;
    line.push(b'\n');
    Ok(line)
}

fn open_locked(path: &Path, is_new: bool) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private)?;
    let file = OpenOptions::new().read(true).append(true).create(true).create_new(is_new).mode(0o600).open(path)?;
    file.lock().map(|()| file)
}

struct LogFile {
    file: File,
    path: PathBuf,
    /// The file's whole lines end here.
    length: u64,
    unwritten: Vec<u8>,
}

impl LogFile {
    fn write_out(&mut self) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            self.restore()?;
        }
        if let Err(cause) = self.file.write_all(&self.unwritten) {
            // Half a line would spoil the next one too.
            let _ = self.file.set_len(self.length);
            return Err(cause);
        }
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }

    /// Copies the deleted file, which is still open, back to its place.
    fn restore(&mut self) -> io::Result<()> {
        let mut copy = open_locked(&self.path, true)?;
        if let Err(cause) = self.file.rewind().and_then(|()| io::copy(&mut self.file, &mut copy)) {
            return fs::remove_file(&self.path).and(Err(cause));
        }
        self.file = copy;
        Ok(())
    }
}

/// Holds the logs that have lines waiting for the disk. Their files stay locked, so their jobs count as active.
#[derive(Clone, Default)]
pub struct Behind(Arc<Mutex<HashMap<PathBuf, Arc<Mutex<LogFile>>>>>);

impl Behind {
    /// Tries each log again, and returns the errors of those that are still behind.
    pub fn catch_up(&self) -> HashMap<PathBuf, Error> {
        let mut errors = HashMap::new();
        self.0.lock().retain(|path, log| {
            let error = log.lock().write_out().err().map(|cause| failure("write", path, cause));
            errors.extend(error.map(|error| (path.clone(), error)));
            errors.contains_key(path)
        });
        errors
    }
}

pub struct FileLog {
    log: Arc<Mutex<LogFile>>,
    path: PathBuf,
    behind: Behind,
}

impl FileLog {
    /// Returns `None` if there is a file at `path` already.
    pub fn create(path: PathBuf, behind: &Behind) -> Result<Option<Self>> {
        match open_locked(&path, true) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && path.exists() => Ok(None),
            Err(cause) => Err(failure("create", &path, cause)),
            // An empty file would keep the job's id from being used again.
            Ok(file) => Self::of(file, &path, behind).map(Some).inspect_err(|_| drop(fs::remove_file(&path))),
        }
    }

    /// Goes on after the last whole line of the file at `path`, or begins it.
    pub fn reopen(path: &Path, behind: &Behind) -> Result<Self> {
        if let Some(error) = behind.catch_up().remove(path) {
            return Err(error);
        }
        Self::of(open_locked(path, false).map_err(|cause| failure("open", path, cause))?, path, behind)
    }

    fn of(mut file: File, path: &Path, behind: &Behind) -> Result<Self> {
        let resume = || -> io::Result<LogFile> {
            let mut content = Vec::new();
            file.read_to_end(&mut content)?;
            let length = content.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            if length < content.len() {
                file.set_len(length as u64)?;
            }
            let unwritten = if length == 0 { line(&Heading { format: FORMAT })? } else { Vec::new() };
            let mut log = LogFile { file, path: path.into(), length: length as u64, unwritten };
            log.write_out().map(|()| log)
        };
        let log = resume().map_err(|cause| failure("write", path, cause))?;
        Ok(Self { log: Mutex::new(log).into(), path: path.into(), behind: behind.clone() })
    }
}

impl JobLog for FileLog {
    fn append(&self, entry: &Entry) -> Result<()> {
        let line = line(entry).map_err(|cause| failure("write", &self.path, cause))?;
        let mut log = self.log.lock();
        let was_behind = !log.unwritten.is_empty();
        if log.unwritten.len() < MOST_DETAILS_KEPT
            || !matches!(entry.event, Event::StateStarted { .. } | Event::StateFinished { .. })
        {
            log.unwritten.extend(line);
        }
        let written = log.write_out();
        drop(log);
        if let Err(cause) = written {
            self.behind.0.lock().insert(self.path.clone(), self.log.clone());
            if !was_behind {
                tracing::warn!("{}; its entries are kept in memory meanwhile", failure("write", &self.path, cause));
            }
        }
        Ok(())
    }

    fn make_durable(&self) -> Result<()> {
        let failed = |cause| failure("write", &self.path, cause);
        let mut log = self.log.lock();
        let file = log.write_out().and_then(|()| log.file.try_clone()).map_err(failed)?;
        // The job's other hosts go on appending while this one waits for the disk.
        drop(log);
        file.sync_data().map_err(failed)
    }
}

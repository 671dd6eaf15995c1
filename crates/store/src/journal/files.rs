//! One file of JSON lines for each job, readable only by its owner. The first line gives the format. The job's
//! process holds a flock on the file while it runs.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use brine_error::{Error, Result, fail};
use serde::{Deserialize, Serialize};

use super::{Entry, JobLog, Journal, PRUNE_EVERY};
use crate::event::Jid;
use crate::folder::create_private;

const FORMAT: u32 = 1;
const EXTENSION: &str = ".jsonl";

#[derive(Serialize, Deserialize)]
struct Heading {
    format: u32,
}

pub struct FileJournal {
    folder: PathBuf,
}

struct FileLog {
    file: File,
    path: PathBuf,
    /// The length of the whole lines so far.
    length: Mutex<u64>,
}

fn failure(action: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::during(format_args!("cannot {action} the journal {}", path.display()), cause)
}

fn is_older(path: &Path, age: Duration) -> io::Result<bool> {
    Ok(fs::metadata(path)?.modified()?.elapsed().is_ok_and(|elapsed| elapsed > age))
}

impl FileJournal {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn path(&self, jid: &Jid) -> PathBuf {
        self.folder.join(format!("{jid}{EXTENSION}"))
    }

    pub(crate) fn jid_of(file_name: &str) -> Option<Jid> {
        file_name.strip_suffix(EXTENSION)?.parse().ok()
    }

    /// Goes on with a job's journal after its last whole line, or begins it.
    pub(crate) fn reopen(&self, jid: &Jid) -> Result<Box<dyn JobLog>> {
        let path = self.path(jid);
        let open = || -> io::Result<(File, u64)> {
            create_private(&self.folder)?;
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
            file.lock()?;
            let content = fs::read(&path)?;
            let length = content.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            if length < content.len() {
                file.set_len(length as u64)?;
            }
            Ok((file, length as u64))
        };
        let (file, length) = open().map_err(|cause| failure("open", &path, cause))?;
        let log = FileLog { file, path, length: Mutex::new(length) };
        if length == 0 {
            log.write_line(&Heading { format: FORMAT })?;
        }
        Ok(Box::new(log))
    }

    fn open(&self, jid: &Jid) -> Result<Option<File>> {
        match File::open(self.path(jid)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(|cause| failure("read", &self.path(jid), cause)),
        }
    }
}

impl Journal for FileJournal {
    fn begin(&self, jid: &Jid) -> Result<Option<Box<dyn JobLog>>> {
        let path = self.path(jid);
        let failed = |cause| failure("create", &path, cause);
        create_private(&self.folder).map_err(failed)?;
        let file = match OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            created => created.map_err(failed)?,
        };
        file.lock().map_err(failed)?;
        let log = FileLog { file, path, length: Mutex::new(0) };
        log.write_line(&Heading { format: FORMAT })?;
        Ok(Some(Box::new(log)))
    }

    fn jobs(&self) -> Result<Vec<Jid>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|cause| failure("list", &self.folder, cause))?,
        };
        let jid = |entry: fs::DirEntry| Self::jid_of(entry.file_name().to_str()?);
        let mut jids: Vec<Jid> = entries.flatten().filter_map(jid).collect();
        jids.sort();
        Ok(jids)
    }

    fn read(&self, jid: &Jid, limit: usize) -> Result<Option<Vec<Entry>>> {
        let Some(file) = self.open(jid)? else { return Ok(None) };
        let (mut reader, path) = (BufReader::new(file), self.path(jid));
        let mut entries = Vec::new();
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(|cause| failure("read", &path, cause))?;
            // A last line with no end was cut off, or is being written.
            if line.last() != Some(&b'\n') || entries.len() == limit {
                break;
            }
            if number == 1 {
                let heading: Heading = serde_json::from_slice(&line).map_err(|cause| failure("read", &path, cause))?;
                if heading.format > FORMAT {
                    fail!("the journal {} has format {}, which needs a newer brine", path.display(), heading.format);
                }
                continue;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => entries.push(entry),
                Err(cause) => tracing::warn!("{}:{number}: this line is damaged: {cause}", path.display()),
            }
        }
        Ok(Some(entries))
    }

    fn is_active(&self, jid: &Jid) -> Result<bool> {
        let is_in_backlog = || self.folder.with_file_name(crate::BACKLOG).join(jid.as_str()).exists();
        Ok(self.open(jid)?.is_some_and(|file| file.try_lock_shared().is_err() || is_in_backlog()))
    }

    fn prune(&self, age: Duration) -> Result<()> {
        let stamp = self.folder.join(".pruned");
        if !is_older(&stamp, PRUNE_EVERY.min(age)).unwrap_or(true) {
            return Ok(());
        }
        let stamped = File::create(&stamp).and_then(|file| file.set_modified(SystemTime::now()));
        stamped.map_err(|cause| failure("prune", &self.folder, cause))?;
        for jid in self.jobs()? {
            if is_older(&self.path(&jid), age).unwrap_or(false) && !self.is_active(&jid)? {
                // Another process may be pruning too.
                let _ = fs::remove_file(self.path(&jid));
            }
        }
        Ok(())
    }
}

impl FileLog {
    fn write_line(&self, content: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(content).map_err(|cause| failure("write", &self.path, cause))?;
        line.push(b'\n');
        let mut length = self.length.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(cause) = (&self.file).write_all(&line) {
            // Half a line would spoil the next one too, if the disk frees up.
            let _ = self.file.set_len(*length);
            return Err(failure("write", &self.path, cause));
        }
        *length += line.len() as u64;
        Ok(())
    }
}

impl JobLog for FileLog {
    fn append(&self, entry: &Entry) -> Result<()> {
        self.write_line(entry)
    }

    fn make_durable(&self) -> Result<()> {
        self.file.sync_data().map_err(|cause| failure("write", &self.path, cause))
    }
}

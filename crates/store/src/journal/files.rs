//! One file of JSON lines for each job, readable only by its owner. The first line gives the format. The job's
//! process holds a flock on the file while it runs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use brine_error::{Result, fail};

use super::entry::{Entry, JobLog, Journal, PRUNE_EVERY};
use super::log::{Behind, FORMAT, FileLog, Heading, failure};
use crate::event::Jid;
use crate::folder::create_private;

const EXTENSION: &str = ".jsonl";

pub struct FileJournal {
    folder: PathBuf,
    behind: Behind,
}

fn is_older(path: &Path, age: Duration) -> io::Result<bool> {
    Ok(fs::metadata(path)?.modified()?.elapsed().is_ok_and(|elapsed| elapsed > age))
}

impl FileJournal {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, behind: Behind::default() }
    }

    pub(crate) fn path(&self, jid: &Jid) -> PathBuf {
        self.folder.join(format!("{jid}{EXTENSION}"))
    }

    pub(crate) fn jid_of(file_name: &str) -> Option<Jid> {
        file_name.strip_suffix(EXTENSION)?.parse().ok()
    }

    /// Goes on with a job's journal after its last whole line, or begins it.
    pub(crate) fn reopen(&self, jid: &Jid) -> Result<Box<dyn JobLog>> {
        Ok(Box::new(FileLog::reopen(&self.path(jid), &self.behind)?))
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
        Ok(FileLog::create(self.path(jid), &self.behind)?.map(|log| Box::new(log) as _))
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
            if number == 1
                && let Ok(Heading { format }) = serde_json::from_slice(&line)
            {
                if format > FORMAT {
                    fail!("the journal {} has format {format}, which needs a newer brine", path.display());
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
        if age == Duration::MAX || !self.folder.exists() || !is_older(&stamp, PRUNE_EVERY.min(age)).unwrap_or(true) {
            return Ok(());
        }
        let stamped = File::create(&stamp).and_then(|file| file.set_modified(SystemTime::now()));
        stamped.map_err(|cause| failure("prune", &self.folder, cause))?;
        for jid in self.jobs()? {
            if is_older(&self.path(&jid), age).unwrap_or(false) && self.is_active(&jid) == Ok(false) {
                // Another process may be pruning too.
                let _ = fs::remove_file(self.path(&jid));
            }
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.behind.catch_up().into_values().next().map_or(Ok(()), Err)
    }

    fn check_room(&self) -> Result<()> {
        self.flush()?;
        let written =
            create_private(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder)?.write_all(&[0; 4096]));
        written.map_err(|cause| failure("write to", &self.folder, cause))
    }
}

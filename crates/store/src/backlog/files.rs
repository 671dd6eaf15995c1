//! One record for each job that has not ended, and an empty file for each key. A flock admits one daemon.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use brine_error::{Result, fail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Backlog, ClaimedHosts, KEYS_KEPT, Submission, Submitted};
use crate::event::{Event, Jid, JobStart};
use crate::folder::{Folder, create_private, failure, name_for};
use crate::journal::{Entry, FileJournal, JobLog, Journal};

#[derive(Serialize, Deserialize)]
struct Record {
    key: Option<String>,
    submission: Submission,
}

pub struct FileBacklog {
    records: Folder,
    keys: Folder,
    lock_file: PathBuf,
    journal: Arc<FileJournal>,
    changed: watch::Sender<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    daemon_lock: Option<File>,
    /// Each with whether an earlier daemon left it.
    unclaimed: VecDeque<(Jid, bool)>,
    hosts_left: HashMap<Jid, usize>,
}

impl FileBacklog {
    pub fn new(folder: &Path, journal: Arc<FileJournal>) -> Self {
        Self {
            records: Folder(folder.join(crate::BACKLOG)),
            keys: Folder(folder.join("keys")),
            lock_file: folder.join("daemon.lock"),
            journal,
            changed: watch::Sender::new(()),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A record is what accepts a job. Whatever a crash kept from following it is made up for here.
    fn recover(&self, name: &str) -> Result<Option<JobStart>> {
        let Some(Record { key, submission: Submission { start, .. } }) = self.records.read(name)? else {
            return Ok(None);
        };
        key.map(|key| self.take_key(&key)).transpose()?;
        let entries = self.journal.read(&start.jid, usize::MAX)?.unwrap_or_default();
        if entries.iter().any(|entry| entry.event == Event::Ended) {
            return self.records.remove(name).map(|()| None);
        }
        if entries.is_empty() {
            log(&*self.journal.reopen(&start.jid)?, Event::Started(start.clone()))?;
        }
        Ok(Some(start))
    }

    fn share(&self, jid: &Jid, is_adopted: bool) -> Result<Option<ClaimedHosts>> {
        let Some(Record { submission, .. }) = self.records.read(jid.as_str())? else { return Ok(None) };
        Ok(Some(ClaimedHosts {
            hosts: submission.start.hosts.clone(),
            submission,
            is_adopted,
            log: self.journal.reopen(jid)?,
        }))
    }
}

fn log(log: &dyn JobLog, event: Event) -> Result<()> {
    log.append(&Entry { time: Timestamp::now(), event })
}

impl Backlog for FileBacklog {
    fn enlist(&self) -> Result<watch::Receiver<()>> {
        let opened = create_private(&self.records.0).and_then(|()| File::create(&self.lock_file));
        let lock = opened.map_err(|cause| failure("create", &self.lock_file, cause))?;
        if lock.try_lock().is_err() {
            fail!("another `brine serve` holds {}; several need a shared `store`", self.lock_file.display());
        }
        let mut names = self.records.names()?;
        names.sort();
        let mut state = self.state();
        state.daemon_lock = Some(lock);
        for name in names {
            match self.recover(&name) {
                Ok(Some(start)) if !state.hosts_left.contains_key(&start.jid) => {
                    state.hosts_left.insert(start.jid.clone(), start.hosts.len());
                    state.unclaimed.push_back((start.jid, true));
                }
                Ok(_) => {}
                Err(error) => tracing::error!("{error}"),
            }
        }
        Ok(self.changed.subscribe())
    }

    fn submit(&self, key: Option<&str>, submission: &Submission) -> Result<Submitted> {
        let (start, mut state) = (&submission.start, self.state());
        if key.is_some_and(|key| self.keys.0.join(name_for(key)).exists()) {
            return Ok(Submitted::KeyTaken);
        }
        let Some(journal) = self.journal.begin(&start.jid)? else { return Ok(Submitted::JidTaken) };
        self.records.write(start.jid.as_str(), &Record { key: key.map(Into::into), submission: submission.clone() })?;
        let begun = log(&*journal, Event::Started(start.clone()));
        if let Err(error) = begun.and_then(|()| key.map(|key| self.take_key(key)).transpose()) {
            return self.records.remove(start.jid.as_str()).and(Err(error));
        }
        drop(journal);
        state.hosts_left.insert(start.jid.clone(), start.hosts.len());
        state.unclaimed.push_back((start.jid.clone(), false));
        self.changed.send_replace(());
        Ok(Submitted::Accepted)
    }

    fn take_key(&self, key: &str) -> Result<bool> {
        let path = self.keys.0.join(name_for(key));
        match create_private(&self.keys.0).and_then(|()| File::create_new(&path)) {
            Ok(_) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && path.exists() => Ok(false),
            Err(cause) => Err(failure("create", &path, cause)),
        }
    }

    fn claim(&self, _: usize) -> Result<Vec<ClaimedHosts>> {
        let (mut state, mut shares) = (self.state(), Vec::new());
        while let Some((jid, is_adopted)) = state.unclaimed.pop_front() {
            match self.share(&jid, is_adopted) {
                Ok(share) => shares.extend(share),
                Err(error) => {
                    state.unclaimed.push_front((jid, is_adopted));
                    return if shares.is_empty() { Err(error) } else { Ok(shares) };
                }
            }
        }
        Ok(shares)
    }

    fn finish(&self, start: &JobStart, hosts: &[String]) -> Result<()> {
        let mut state = self.state();
        let Some(left) = state.hosts_left.get_mut(&start.jid) else { return Ok(()) };
        *left = left.saturating_sub(hosts.len());
        if *left > 0 {
            return Ok(());
        }
        state.hosts_left.remove(&start.jid);
        drop(state);
        let journal = self.journal.reopen(&start.jid)?;
        log(&*journal, Event::Ended)?;
        journal.make_durable()?;
        self.records.remove(start.jid.as_str())
    }

    fn length(&self) -> Result<usize> {
        Ok(self.state().hosts_left.len())
    }

    fn prune(&self) -> Result<()> {
        let age = |name: &str| fs::metadata(self.keys.0.join(name)).ok()?.modified().ok()?.elapsed().ok();
        let names = self.keys.names()?;
        names.iter().filter(|name| age(name) > Some(KEYS_KEPT)).try_for_each(|name| self.keys.remove(name))
    }
}

//! Follows the journals' files as they grow. Announcements stay within the process, since an embedded store has
//! one daemon.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use brine_error::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{Announcement, Feed, News};
use crate::event::{Event, Jid};
use crate::folder::{create_private, failure};
use crate::journal::{Entry, FileJournal, Journal};

const NEWS_AHEAD: usize = 64;

pub struct FileFeed {
    folder: PathBuf,
    followers: Mutex<Vec<Sender<News>>>,
}

impl FileFeed {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, followers: Mutex::default() }
    }
}

impl Feed for FileFeed {
    fn follow(&self) -> Result<Receiver<News>> {
        let (follower, news) = mpsc::channel(NEWS_AHEAD);
        let start = || -> io::Result<()> {
            let changes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let tail = Tail {
                journal: FileJournal::new(self.folder.clone()),
                watch: watch(&changes, &self.folder)?,
                folder: self.folder.clone(),
                since: Timestamp::now(),
                read: HashMap::new(),
                ended: VecDeque::new(),
                follower: follower.clone(),
            };
            std::thread::Builder::new().name("feed".into()).spawn(move || tail.run(&changes)).map(drop)
        };
        start().map_err(|cause| failure("follow the journals in", &self.folder, cause))?;
        self.followers.lock().push(follower);
        Ok(news)
    }

    fn announce(&self, announcement: &Announcement) -> Result<()> {
        let mut followers = self.followers.lock();
        followers.retain(|follower| follower.blocking_send(News::Announced(announcement.clone())).is_ok());
        Ok(())
    }
}

/// Returns the same number for as long as `folder` is the same folder.
fn watch(changes: &OwnedFd, folder: &Path) -> io::Result<i32> {
    create_private(folder)?;
    Ok(inotify::add_watch(changes, folder, WatchFlags::MODIFY | WatchFlags::DELETE)?)
}

struct Tail {
    journal: FileJournal,
    folder: PathBuf,
    watch: i32,
    since: Timestamp,
    /// Holds how much has been read of each journal.
    read: HashMap<Jid, u64>,
    ended: VecDeque<Jid>,
    follower: Sender<News>,
}

/// The kernel may report a write after all of it has been read. An ended job is remembered until no report is due.
const ENDED: u64 = u64::MAX;
/// The kernel queues this many reports, so none can be about a job that ended earlier.
const ENDED_KEPT: usize = 16_384;
const LOOK_EVERY: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

impl Tail {
    fn run(mut self, changes: &OwnedFd) {
        let mut buffer = vec![MaybeUninit::uninit(); 64 * 1024];
        let mut reader = inotify::Reader::new(changes, &mut buffer);
        while !self.follower.is_closed() {
            let change = match reader.next() {
                Ok(change) => change,
                Err(Errno::AGAIN | Errno::INTR) => {
                    let _ = poll(&mut [PollFd::new(changes, PollFlags::IN)], Some(&LOOK_EVERY));
                    self.follow_replaced_folder(changes);
                    continue;
                }
                Err(cause) => return tracing::error!("cannot follow the journals any longer: {cause}"),
            };
            let is_deleted = change.events().contains(ReadFlags::DELETE);
            match change.file_name().and_then(|name| FileJournal::jid_of(name.to_str().ok()?)) {
                Some(jid) if is_deleted && self.read.get(&jid) == Some(&ENDED) => {
                    self.read.remove(&jid);
                }
                // A running job puts its file back, and what was read of it is no news then.
                Some(_) if is_deleted => {}
                Some(jid) => self.follow_jobs(vec![jid]),
                None if change.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    tracing::warn!("jobs came faster than they could be followed: some may be missing from the events");
                    self.follow_jobs(self.read.keys().cloned().collect());
                }
                None => {}
            }
        }
    }

    /// The kernel does not report a folder's deletion while a file in it is open, so this looks for it.
    fn follow_replaced_folder(&mut self, changes: &OwnedFd) {
        if watch(changes, &self.folder).is_ok_and(|now| std::mem::replace(&mut self.watch, now) != now) {
            self.follow_jobs(self.journal.jobs().unwrap_or_default());
        }
    }

    fn follow_jobs(&mut self, jids: Vec<Jid>) {
        for jid in jids {
            if self.catch_up(&jid).unwrap_or(false) {
                self.ended.push_back(jid);
            }
        }
        for jid in self.ended.drain(..self.ended.len().saturating_sub(ENDED_KEPT)) {
            self.read.remove(&jid);
        }
    }

    /// Returns whether it read the job's end.
    fn catch_up(&mut self, jid: &Jid) -> io::Result<bool> {
        let offset = self.read.entry(jid.clone()).or_default();
        if *offset == ENDED {
            return Ok(false);
        }
        let mut file = BufReader::new(File::open(self.journal.path(jid))?);
        file.seek(SeekFrom::Start(*offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            let entry = serde_json::from_slice::<Entry>(&line).ok().filter(|entry| entry.event.is_milestone());
            line.clear();
            let Some(entry) = entry else { continue };
            let is_end = entry.event == Event::Ended;
            if entry.time >= self.since {
                let _ = self.follower.blocking_send(News::Job(jid.clone(), entry));
            }
            if is_end {
                *offset = ENDED;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

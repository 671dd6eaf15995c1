//! Follows the journals' files as they grow. Announcements stay within the process, since an embedded store has
//! one daemon.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use brine_error::Result;
use jiff::Timestamp;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{Announcement, Feed, News};
use crate::event::{Event, Jid};
use crate::folder::{create_private, failure};
use crate::journal::{Entry, FileJournal};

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
            create_private(&self.folder)?;
            let changes = inotify::init(CreateFlags::CLOEXEC)?;
            inotify::add_watch(&changes, &self.folder, WatchFlags::MODIFY | WatchFlags::DELETE)?;
            let journal = FileJournal::new(self.folder.clone());
            let tail = Tail { journal, since: Timestamp::now(), read: HashMap::new(), follower: follower.clone() };
            std::thread::Builder::new().name("feed".into()).spawn(move || tail.run(changes)).map(drop)
        };
        start().map_err(|cause| failure("follow the journals in", &self.folder, cause))?;
        self.followers.lock().unwrap_or_else(PoisonError::into_inner).push(follower);
        Ok(news)
    }

    fn announce(&self, announcement: &Announcement) -> Result<()> {
        let mut followers = self.followers.lock().unwrap_or_else(PoisonError::into_inner);
        followers.retain(|follower| follower.blocking_send(News::Announced(announcement.clone())).is_ok());
        Ok(())
    }
}

struct Tail {
    journal: FileJournal,
    since: Timestamp,
    /// How much has been read of each journal that has not ended.
    read: HashMap<Jid, u64>,
    follower: Sender<News>,
}

/// The kernel may report a write after all of it has been read. An ended job is remembered until no report is due.
const ENDED: u64 = u64::MAX;

impl Tail {
    fn run(mut self, changes: OwnedFd) {
        let mut buffer = vec![MaybeUninit::uninit(); 64 * 1024];
        let mut reader = inotify::Reader::new(&changes, &mut buffer);
        let mut ended = std::collections::VecDeque::new();
        while !self.follower.is_closed() {
            let change = match reader.next() {
                Ok(change) => change,
                Err(rustix::io::Errno::INTR) => continue,
                Err(cause) => return tracing::error!("cannot follow the journals any longer: {cause}"),
            };
            let named = change.file_name().and_then(|name| FileJournal::jid_of(name.to_str().ok()?));
            let changed = match named {
                Some(jid) if change.events().contains(ReadFlags::DELETE) => {
                    self.read.remove(&jid);
                    continue;
                }
                Some(jid) => vec![jid],
                None if change.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    tracing::warn!("jobs came faster than they could be followed: some may be missing from the events");
                    self.read.keys().cloned().collect()
                }
                None => continue,
            };
            for jid in changed {
                if self.catch_up(&jid).unwrap_or(false) {
                    ended.push_back(jid);
                }
            }
            if ended.len() > Self::ENDED_KEPT
                && let Some(jid) = ended.pop_front()
            {
                self.read.remove(&jid);
            }
        }
    }

    /// The kernel queues this many reports, so none can be about a job that ended earlier.
    const ENDED_KEPT: usize = 16_384;

    /// Whether it read the job's end.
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

//! A job's record on the host: a line of JSON, then the frames of its progress.
//!
//! That the file exists keeps the job from starting twice. Its runner holds a flock on it while it lives. Once the
//! master has the result, the frames are cut off, since they may hold secrets; the first line stays for a while.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use brine_wire::frame::{self, Message};
use brine_wire::{JobKey, JobLabel, ToMaster};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::store::Store;

const FORMAT: u32 = 1;
const KEEP: Duration = Duration::from_secs(24 * 60 * 60);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

#[derive(Serialize, Deserialize)]
pub struct Heading {
    format: u32,
    pub job: JobLabel,
    pub pid: u32,
}

pub struct Record {
    file: File,
    pub heading: Heading,
    heading_length: u64,
    /// Whether every write so far has succeeded. A record may end early, but must have no gap.
    intact: AtomicBool,
}

/// One step of progress, as it was first sent.
pub struct Recorded {
    pub frame: Vec<u8>,
    pub is_last: bool,
}

/// As much of a [`ToMaster`] as a replay has to know.
#[derive(Deserialize)]
enum Outline {
    Progress(StepOutline),
}

#[derive(Deserialize)]
enum StepOutline {
    Started(IgnoredAny),
    Finished(IgnoredAny),
    Done(IgnoredAny),
}

impl Message for Outline {
    const LIMIT: usize = ToMaster::LIMIT;
}

impl Recorded {
    fn read(record: &mut impl Read) -> Option<Self> {
        let (Outline::Progress(step), frame) = frame::read_with_bytes(record).ok()?;
        Some(Self { frame, is_last: matches!(step, StepOutline::Done(_)) })
    }
}

fn path(store: &Store, key: &JobKey) -> PathBuf {
    store.jobs().join(key.to_string())
}

impl Record {
    /// `None` if the job has been started before.
    pub fn create(store: &Store, job: &JobLabel) -> io::Result<Option<Self>> {
        let heading = Heading { format: FORMAT, job: job.clone(), pid: std::process::id() };
        let line = serde_json::to_string(&heading)? + "\n";
        // Made aside, so that nobody sees a record that is unlocked or has no heading.
        let aside = store.jobs().join(format!(".{}.{}", job.key, heading.pid));
        let mut file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&aside)?;
        // A full disk must not keep out the job that would clean it, and even an empty record bars a second start.
        let intact = file.write_all(line.as_bytes()).is_ok().into();
        let published = file.lock().and_then(|()| fs::hard_link(&aside, path(store, &job.key)));
        fs::remove_file(&aside)?;
        match published {
            Ok(()) => Ok(Some(Self { file, heading, heading_length: line.len() as u64, intact })),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub fn open(store: &Store, key: &JobKey) -> io::Result<Self> {
        Self::open_path(&path(store, key))
    }

    fn open_path(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        let mut line = String::new();
        BufReader::new(&file).read_line(&mut line)?;
        Ok(Self {
            file,
            heading: serde_json::from_str(&line)?,
            heading_length: line.len() as u64,
            intact: false.into(),
        })
    }

    /// The records of the jobs that are running.
    pub fn live(store: &Store) -> io::Result<Vec<Self>> {
        let names = fs::read_dir(store.jobs())?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let keys = names.filter_map(|name| JobKey::try_from(name).ok());
        Ok(keys.filter_map(|key| Self::open(store, &key).ok()).filter(Self::is_live).collect())
    }

    pub fn is_live(&self) -> bool {
        self.file.try_lock_shared().map(|()| self.file.unlock()).is_err()
    }

    pub fn append(&self, frame: &[u8]) {
        if self.intact.load(Ordering::Relaxed) && (&self.file).write_all(frame).is_err() {
            self.intact.store(false, Ordering::Relaxed);
        }
    }

    /// The progress that was recorded whole.
    pub fn progress(&self) -> io::Result<impl Iterator<Item = Recorded>> {
        let mut reader = BufReader::new(&self.file);
        io::Seek::seek(&mut reader, io::SeekFrom::Start(self.heading_length))?;
        Ok(std::iter::from_fn(move || Recorded::read(&mut reader)))
    }

    pub fn forget_progress(&self) -> io::Result<()> {
        self.file.set_len(self.heading_length)
    }
}

/// Removes what finished jobs left more than a day ago. Most calls cost one `stat`.
pub fn prune(store: &Store) -> io::Result<()> {
    let older_than = |path: &Path, age| {
        let modified = fs::symlink_metadata(path).and_then(|metadata| metadata.modified());
        modified.map(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
    };
    let stamp = store.jobs().join(".pruned");
    if !older_than(&stamp, PRUNE_EVERY).unwrap_or(true) {
        return Ok(());
    }
    File::create(&stamp)?.set_modified(SystemTime::now())?;
    for entry in fs::read_dir(store.jobs())? {
        let path = entry?.path();
        let record =
            path.with_file_name(path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".sock"));
        if older_than(&path, KEEP).unwrap_or(false) && !Record::open_path(&record).is_ok_and(|record| record.is_live())
        {
            fs::remove_file(&path)?;
        }
    }
    Ok(())
}

//! Stores debts in a private folder, as one file of JSON lines for each run that owes anything.
//!
//! A run appends to its own file and holds a lock on it, so no other run pays what it is about to pay itself. A later
//! run takes over a file by copying the open debts to its own. A run that owes nothing writes nothing.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// Beyond this many files, a run takes over all of them.
const MAX_FILES: usize = 64;
/// A run keeps this many debts of states that it does not have, and forgets the oldest beyond that.
pub const MAX_FOREIGN_DEBTS: usize = 10_000;

/// Says how a change sets a state off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Watch,
    Onchanges,
    Listen,
}

/// Says that one state has yet to react to a change. Names are held as digests, since they may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debt {
    /// The state that owes, as `module: id`.
    pub state: String,
    pub sls: Option<String>,
    pub state_digest: String,
    pub trigger: Trigger,
    /// The first state whose change set it off, as `module: id`.
    pub cause: String,
    pub cause_digest: String,
    /// The boot in which a payment began that was not seen to end.
    pub paying_in: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Format(u32),
    /// Sets the debt of this number, or with `None` settles it.
    Debt(usize, Option<Debt>),
}

pub struct Ledger {
    folder: PathBuf,
    own: Option<(PathBuf, File)>,
    /// The open debts, by their numbers in the run's own file.
    debts: BTreeMap<usize, Debt>,
    next_number: usize,
}

/// Holds the files that ended runs have left, locked until this is dropped.
#[derive(Default)]
pub struct Inheritance {
    files: Vec<(PathBuf, File)>,
    /// The oldest come first.
    pub debts: Vec<Debt>,
}

impl Inheritance {
    /// Finds the files that hold a debt for which `is_wanted` is true.
    pub fn find(folder: &Path, is_wanted: impl Fn(&Debt) -> bool) -> io::Result<Self> {
        let mut paths = match fs::read_dir(folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?,
        };
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        paths.sort();
        let _turn = (!paths.is_empty()).then(|| lock_folder(folder));
        let (mut found, takes_all) = (Self::default(), paths.len() > MAX_FILES);
        for path in paths {
            let file = match OpenOptions::new().read(true).write(true).open(&path).or_else(|_| File::open(&path)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                file => file?,
            };
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => continue,
                locked => locked?,
            }
            // Another run may have taken the file over between the opening and the lock.
            let debts = if path.exists() { read(&file)? } else { continue };
            if takes_all || debts.is_empty() || debts.iter().any(&is_wanted) {
                found.debts.extend(debts);
                found.files.push((path, file));
            }
        }
        Ok(found)
    }

    /// Removes the files. Call it once their debts are safe in another.
    pub fn remove(self) -> io::Result<()> {
        self.files.iter().try_for_each(|(path, _)| fs::remove_file(path))
    }
}

/// Keeps other runs from looking while a file is made or examined. A file system without such locks does without.
fn lock_folder(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

/// A line that does not parse was cut off by a crash or a full disk, before the change that it announced was made.
fn read(file: &File) -> io::Result<Vec<Debt>> {
    let mut debts = BTreeMap::new();
    for line in BufReader::new(file).split(b'\n') {
        match serde_json::from_slice(&line?) {
            Ok(Line::Format(format)) if format > FORMAT => return Err(io::Error::other("a newer brine wrote there")),
            Ok(Line::Debt(number, Some(debt))) => drop(debts.insert(number, debt)),
            Ok(Line::Debt(number, None)) => drop(debts.remove(&number)),
            Ok(Line::Format(_)) | Err(_) => {}
        }
    }
    Ok(debts.into_values().collect())
}

impl Ledger {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, own: None, debts: BTreeMap::new(), next_number: 0 }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Records `debts` so that they survive a power cut, and returns their numbers.
    pub fn add(&mut self, debts: Vec<Debt>) -> io::Result<std::ops::Range<usize>> {
        let numbers = self.next_number..self.next_number + debts.len();
        self.next_number = numbers.end;
        self.append(numbers.clone().zip(debts.iter().cloned().map(Some)), true)?;
        self.debts.extend(numbers.clone().zip(debts));
        Ok(numbers)
    }

    /// Notes that a payment begins in `boot`, or with `None` that it has failed.
    pub fn mark(&mut self, numbers: &[usize], boot: Option<&str>) -> io::Result<()> {
        let mut marked = Vec::new();
        for number in numbers {
            if let Some(debt) = self.debts.get_mut(number) {
                debt.paying_in = boot.map(str::to_owned);
                marked.push((*number, Some(debt.clone())));
            }
        }
        self.append(marked.into_iter(), true)
    }

    /// Settles debts. This is not flushed: after a power cut, a paid debt still has the mark of the earlier boot.
    pub fn settle(&mut self, numbers: &[usize]) -> io::Result<()> {
        numbers.iter().for_each(|number| drop(self.debts.remove(number)));
        self.append(numbers.iter().map(|&number| (number, None)), false)
    }

    fn append(&mut self, debts: impl Iterator<Item = (usize, Option<Debt>)>, flushes: bool) -> io::Result<()> {
        // Each line starts with its line break, so one that was cut off spoils no other.
        let line = |(number, debt)| Ok(format!("\n{}", serde_json::to_string(&Line::Debt(number, debt))?));
        let text = debts.map(line).collect::<io::Result<String>>()?;
        if text.is_empty() {
            return Ok(());
        }
        let (_, file) = match &mut self.own {
            Some(own) => own,
            own => own.insert(create(&self.folder)?),
        };
        file.write_all(text.as_bytes())?;
        if flushes { file.sync_data() } else { Ok(()) }
    }
}

fn create(folder: &Path) -> io::Result<(PathBuf, File)> {
    if !folder.is_dir() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        folder.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())?;
    }
    let _turn = lock_folder(folder);
    let time = jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f");
    let path = folder.join(format!("{time}-{:016x}.jsonl", RandomState::new().hash_one(())));
    let mut file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path)?;
    file.lock()?;
    file.write_all(serde_json::to_string(&Line::Format(FORMAT))?.as_bytes())?;
    File::open(folder)?.sync_all()?;
    Ok((path, file))
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if let Some((path, _)) = self.own.as_ref().filter(|_| self.debts.is_empty()) {
            // A file that stays holds no open debt, and the next run removes it.
            fs::remove_file(path).ok();
        }
    }
}

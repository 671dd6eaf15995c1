use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use brine_functions::files::{FileInfo, Listing};
use brine_functions::{Error, Files, Result, TreePath, fail};
use sha2::{Digest, Sha256};

use super::{Layout, unreadable};

/// Larger files are read again for each use.
const KEEP_UP_TO: u64 = 1 << 20;

#[derive(Clone)]
struct Known {
    info: FileInfo,
    content: Option<Arc<[u8]>>,
}

/// Works a value out once, while those who want the same one wait and the others go on.
struct Memo<T>(Mutex<HashMap<TreePath, Arc<OnceLock<T>>>>);

impl<T: Clone> Memo<T> {
    fn get(&self, key: &TreePath, work_out: impl FnOnce() -> T) -> T {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default().clone();
        slot.get_or_init(work_out).clone()
    }
}

/// One job's view of a tree. Each file is read once for all its hosts, so they all get the same.
pub struct Tree {
    layout: Arc<Layout>,
    files: Memo<Result<Option<Known>>>,
    listings: Memo<Result<Arc<Listing>>>,
}

impl Tree {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, files: Memo(Mutex::default()), listings: Memo(Mutex::default()) }
    }

    /// Reads nothing of the file, however large it is.
    pub fn has(&self, file: &TreePath) -> Result<bool> {
        Ok(self.layout.locate(file)?.is_some())
    }

    pub fn open(&self, file: &TreePath) -> Result<File> {
        let Some(path) = self.layout.locate(file)? else { fail!("{file} was not found") };
        File::open(&path).map_err(|cause| unreadable(&path, cause))
    }

    fn known(&self, file: &TreePath) -> Result<Option<Known>> {
        self.files.get(file, || {
            let study_at = |path: PathBuf| study(&path).map_err(|cause| unreadable(&path, cause));
            self.layout.locate(file)?.map(study_at).transpose()
        })
    }
}

fn study(path: &Path) -> io::Result<Known> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let mode = metadata.mode() & 0o7777;
    if metadata.len() <= KEEP_UP_TO {
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        return Ok(Known { info: FileInfo::of(&content, mode), content: Some(content.into()) });
    }
    let (mut digest, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 256 * 1024]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
        size += length as u64;
    }
    Ok(Known { info: FileInfo { size, sha256: digest.finalize().into(), mode }, content: None })
}

impl Files for Tree {
    fn environments(&self) -> Vec<String> {
        self.layout.environments()
    }

    fn info(&self, file: &TreePath) -> Result<Option<FileInfo>> {
        Ok(self.known(file)?.map(|known| known.info))
    }

    fn read(&self, file: &TreePath) -> Result<Option<Arc<[u8]>>> {
        let read_again = || {
            let mut content = Vec::new();
            self.copy(file, &mut content).map(|()| content.into())
        };
        self.known(file)?.map(|known| known.content.map_or_else(read_again, Ok)).transpose()
    }

    fn list(&self, folder: &TreePath) -> Result<Arc<Listing>> {
        self.listings.get(folder, || self.layout.list(folder).map(Arc::new))
    }

    fn copy(&self, file: &TreePath, destination: &mut dyn io::Write) -> Result<()> {
        let copied = io::copy(&mut self.open(file)?, destination);
        copied.map(drop).map_err(|cause| Error::during(format_args!("cannot copy {file}"), cause))
    }

    fn display_name(&self, file: &TreePath) -> String {
        let Ok(Some(path)) = self.layout.locate(file) else { return file.to_string() };
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path).display().to_string()
    }
}

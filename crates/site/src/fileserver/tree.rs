use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use brine_functions::files::{FileInfo, Listing};
use brine_functions::{Error, Files, Result, TreePath, fail};

use super::content::{Reader, Version};
use super::layout::Layout;
use super::memo::Memo;
use super::snapshot::Snapshot;

#[derive(Clone)]
struct Known {
    info: FileInfo,
    version: Arc<Version>,
}

/// One job's view of a tree. Each file is read once for all its hosts, so they all get the same.
pub struct Tree {
    layout: Arc<Layout>,
    snapshot: Arc<Snapshot>,
    files: Memo<TreePath, Result<Option<Known>>>,
    listings: Memo<TreePath, Result<Arc<Listing>>>,
}

impl Tree {
    /// Makes a tree that takes each file as it is when it is first read.
    pub fn new(layout: Arc<Layout>) -> Self {
        Self::in_snapshot(layout, Snapshot::on_demand().into())
    }

    pub fn in_snapshot(layout: Arc<Layout>, snapshot: Arc<Snapshot>) -> Self {
        Self { layout, snapshot, files: Memo::default(), listings: Memo::default() }
    }

    /// Says whether the tree has the file, without reading any of it.
    pub fn has(&self, file: &TreePath) -> Result<bool> {
        Ok(self.path_of(file)?.is_some())
    }

    pub fn open(&self, file: &TreePath) -> Result<Reader> {
        let Some(known) = self.known(file)? else { fail!("{file} was not found") };
        known.version.open()
    }

    fn path_of(&self, file: &TreePath) -> Result<Option<PathBuf>> {
        Ok(self.layout.locate(self.snapshot.disk(), file)?.map(|(path, _)| path))
    }

    fn known(&self, file: &TreePath) -> Result<Option<Known>> {
        self.files.get(file, || {
            let disk = self.snapshot.disk();
            let Some((path, entry)) = self.layout.locate(disk, file)? else {
                if let Some(path) = self.layout.locate_now(file) {
                    tracing::warn!("{} was made after the job began, so the job does not see it", path.display());
                }
                return Ok(None);
            };
            let version = disk.file(&entry)?;
            let info = version.info()?;
            if !version.is_current() {
                tracing::warn!("{} has changed since the job began; the job uses the earlier version", path.display());
            }
            Ok(Some(Known { info, version }))
        })
    }
}

impl Files for Tree {
    fn environments(&self) -> Vec<String> {
        self.layout.environments()
    }

    fn info(&self, file: &TreePath) -> Result<Option<FileInfo>> {
        Ok(self.known(file)?.map(|known| known.info))
    }

    fn read(&self, file: &TreePath) -> Result<Option<Arc<[u8]>>> {
        self.known(file)?.map(|known| known.version.read()).transpose()
    }

    fn list(&self, folder: &TreePath) -> Result<Arc<Listing>> {
        self.listings.get(folder, || self.layout.list(self.snapshot.disk(), folder).map(Arc::new))
    }

    fn copy(&self, file: &TreePath, destination: &mut dyn io::Write) -> Result<()> {
        let copied = io::copy(&mut self.open(file)?, destination);
        copied.map(drop).map_err(|cause| Error::during(format_args!("cannot copy {file}"), cause))
    }

    fn display_name(&self, file: &TreePath) -> String {
        let Ok(Some(path)) = self.path_of(file) else { return file.to_string() };
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path).display().to_string()
    }
}

//! A tree's own Python, such as `_modules`, and its copy in a folder that a worker can load from.
//!
//! Each distinct set gets a folder that never changes, so jobs from different trees can run side by side.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use brine_functions::files::FileInfo;
use brine_functions::{Error, Files, PythonNames, Result, TreePath};
use sha2::{Digest, Sha256};

use crate::names;

const KEEP_UNUSED: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug, Default)]
pub struct Extensions(pub Vec<(TreePath, FileInfo)>);

impl Extensions {
    /// Lists the folders `_KIND` of every environment. Where several have a file, the first wins.
    pub fn of(files: &dyn Files, kinds: &[&str]) -> Result<Self> {
        let mut found = BTreeMap::new();
        for saltenv in files.environments().iter().rev() {
            for kind in kinds {
                let listing = files.list(&TreePath::new(saltenv, &format!("_{kind}"))?)?;
                for path in listing.files.iter().filter(|path| !path.ends_with(".pyc")) {
                    let file = TreePath::new(saltenv, path)?;
                    found.extend(files.info(&file)?.map(|info| (path.clone(), (file, info))));
                }
            }
        }
        Ok(Self(found.into_values().collect()))
    }

    /// Returns the modules in the folder `_KIND`.
    pub fn modules(&self, kind: &str) -> impl Iterator<Item = &TreePath> {
        let is_module = move |file: &&TreePath| {
            let stem = file.path().strip_suffix("/__init__.py").or_else(|| file.path().strip_suffix(".py"));
            let place = stem.and_then(|stem| stem.strip_prefix('_')?.split_once('/'));
            place.is_some_and(|(folder, name)| folder == kind && !name.contains('/') && !name.starts_with('_'))
        };
        self.0.iter().map(|(file, _)| file).filter(is_module)
    }

    /// Reads which functions and states they may define, and runs none of them.
    pub fn names(&self, files: &dyn Files) -> Result<PythonNames> {
        let mut found = PythonNames::default();
        for file in self.modules("modules").chain(self.modules("states")).chain(self.modules("runners")) {
            if let (Some((kind, stem)), Some(source)) = (names::module_at(file.path()), files.read(file)?) {
                names::add(&mut found, kind, stem, &String::from_utf8_lossy(&source));
            }
        }
        Ok(found)
    }

    /// Returns a folder in `shelf` that holds them as Salt's `extension_modules` does. Only what no earlier copy has
    /// is read from `files`.
    pub fn sync(&self, files: &dyn Files, shelf: &Path) -> Result<PathBuf> {
        let digest = self.0.iter().fold(Sha256::new(), |digest, (file, info)| {
            digest.chain_update(file.path()).chain_update([0]).chain_update(info.sha256)
        });
        let folder = shelf.join(hex::encode(&digest.finalize()[..16]));
        let failed = |cause| Error::during(format_args!("cannot put the tree's Python in {}", shelf.display()), cause);
        if !folder.is_dir() {
            DirBuilder::new().recursive(true).mode(0o700).create(shelf).map_err(failed)?;
            let earlier: Vec<_> = fs::read_dir(shelf).map_err(failed)?.flatten().map(|entry| entry.path()).collect();
            let aside = tempfile::tempdir_in(shelf).map_err(failed)?;
            for (file, info) in &self.0 {
                let path = file.path().strip_prefix('_').unwrap_or(file.path());
                let mut copy = create(&aside.path().join(path)).map_err(failed)?;
                let mut known = earlier.iter().filter_map(|other| fs::read(other.join(path)).ok());
                match known.find(|content| FileInfo::of(content, info.mode) == *info) {
                    Some(content) => io::Write::write_all(&mut copy, &content).map_err(failed)?,
                    None => files.copy(file, &mut copy)?,
                }
            }
            // Another job may have been quicker.
            fs::rename(aside.path(), &folder)
                .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(failed(cause)) })?;
        }
        remove_unused(shelf, &folder);
        Ok(folder)
    }
}

fn create(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create(path)
}

/// Marks `current` as used, and removes the folders in `shelf` that no job has used for a week.
pub fn remove_unused(shelf: &Path, current: &Path) {
    let _ = File::open(current).and_then(|folder| folder.set_modified(SystemTime::now()));
    for entry in fs::read_dir(shelf).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(KEEP_UNUSED) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

//! A host's Salt Bundle: a Python with Salt in one folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use brine_functions::{Error, Result, fail};

use super::trust;
use crate::cleanup;

pub struct Bundle {
    pub python: PathBuf,
    /// Names the folder of its caches.
    pub cache_name: String,
    /// A shared flock on its folder tells a clean-up that it is in use.
    _in_use: File,
}

impl Bundle {
    /// Returns `None` if there is no hash file. A link is followed once, so the job keeps the bundle that it began with.
    pub fn open(hash_file: &Path) -> Result<Option<Self>> {
        let (Some(named), Some(file_name), true) = (hash_file.parent(), hash_file.file_name(), hash_file.exists())
        else {
            return Ok(None);
        };
        let unusable = |cause| Error::during("it cannot be entered", cause);
        let folder = fs::canonicalize(named).map_err(unusable)?;
        trust::check_way_to(named)?;
        trust::check_way_to(&folder)?;
        let in_use = File::open(&folder).map_err(unusable)?;
        in_use.lock_shared().map_err(unusable)?;
        // A package may have removed it while this job waited for the flock.
        if !folder.exists() {
            return Ok(None);
        }
        trust::check_contents(&folder)?;
        let hash = fs::read(folder.join(file_name)).map_err(|cause| Error::during("its hash cannot be read", cause))?;
        let python = folder.join("bin/python");
        if hash.trim_ascii().is_empty() {
            fail!("{} is empty", hash_file.display());
        } else if rustix::fs::access(&python, rustix::fs::Access::EXEC_OK).is_err() {
            fail!("bin/python is missing or cannot be run");
        }
        Ok(Some(Self { python, cache_name: cleanup::cache_name(hash.trim_ascii()), _in_use: in_use }))
    }
}

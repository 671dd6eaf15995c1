//! Removes superseded thins and bundles. A job holds a shared flock on the copy that it uses.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use brine_functions::{Error, Result};
use brine_modules::{Copies, Janitor};
use brine_value::{Map, map};
use brine_wire::InstallPaths;
use sha2::{Digest, Sha256};

use crate::store::Store;
use crate::thin;

pub struct Cleaner {
    pub install_paths: InstallPaths,
    /// False within a job: whoever uses a copy may be that job, or be waiting for its lock.
    pub may_wait: bool,
}

impl Janitor for Cleaner {
    fn clean(&self, copies: Copies, wait: bool) -> Result<Map> {
        let (superseded, mark) = match copies {
            Copies::Thins => (self.superseded_thins(), thin::EXECUTABLE),
            Copies::Bundles => (self.superseded_bundles()?, "."),
        };
        let (mut removed, mut in_use) = (Vec::new(), Vec::new());
        for copy in superseded {
            let name = copy.display().to_string();
            let is_gone = remove(&copy, mark, wait && self.may_wait)
                .map_err(|cause| Error::during(format_args!("cannot remove {name}"), cause))?;
            if is_gone { removed.push(name) } else { in_use.push(name) }
        }
        let comment = (wait && !in_use.is_empty()).then_some("A clean-up from within a job does not wait");
        let mut report = map! { "removed" => removed, "in_use" => in_use };
        report.extend(comment.map(|comment| ("comment".into(), comment.into())));
        Ok(report)
    }
}

impl Cleaner {
    /// In the folders that the shim tries.
    fn superseded_thins(&self) -> BTreeSet<PathBuf> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let shelf = format!(".brine-{}", variable("LOGNAME").or_else(|| variable("USER")).as_deref().unwrap_or("user"));
        let chosen = [self.install_paths.thin_dir.clone(), variable("HOME")].into_iter().flatten();
        let bases = chosen.chain(["/var/tmp", "/tmp", "/dev/shm"].map(String::from));
        let shelves = bases.filter_map(|base| path::absolute(Path::new(&base).join(&shelf)).ok());
        let thins = shelves.filter(|shelf| is_own_folder(shelf)).flat_map(|shelf| own_folders_in(&shelf));
        thins.filter(|thin| !thin.ends_with(&self.install_paths.thin_version) && !thin::is_arriving(thin)).collect()
    }

    /// The older bundles beside the current one, and the caches for all but that one.
    fn superseded_bundles(&self) -> Result<BTreeSet<PathBuf>> {
        let hash_file = Path::new(&self.install_paths.hash_file);
        let read =
            |file: &Path| Some((fs::read(file).ok()?.trim_ascii().to_vec(), fs::metadata(file).ok()?.modified().ok()?));
        let mut superseded: BTreeSet<_> = own_folders_in(&Store::open()?.bundle_caches()).collect();
        let (Some((hash, installed)), Some(bundle), Some(file_name)) =
            (read(hash_file), hash_file.parent(), hash_file.file_name())
        else {
            return Ok(superseded);
        };
        let cache = cache_name(&hash);
        superseded.retain(|folder| !folder.ends_with(&cache));
        let is_copy = |other: &PathBuf| {
            let suffix = other.as_os_str().as_encoded_bytes().strip_prefix(bundle.as_os_str().as_encoded_bytes());
            matches!(suffix, Some([b'.' | b'-', ..]))
                && read(&other.join(file_name)).is_some_and(|(theirs, time)| theirs != hash && time <= installed)
        };
        superseded.extend(bundle.parent().into_iter().flat_map(own_folders_in).filter(is_copy));
        Ok(superseded)
    }
}

/// Names the cache of the bundle with this hash, which is not trusted to be a file name.
pub fn cache_name(hash: &[u8]) -> String {
    hex::encode(&Sha256::digest(hash)[..16])
}

fn is_own_folder(path: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
}

fn own_folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| is_own_folder(path))
}

/// False if it is in use. `mark` is the file in it that its users lock.
pub fn remove(copy: &Path, mark: &str, wait: bool) -> io::Result<bool> {
    let mark = File::open(copy.join(mark));
    match &mark {
        Ok(mark) if wait => mark.lock()?,
        Ok(mark) if mark.try_lock().is_err() => return Ok(false),
        _ => {}
    }
    match fs::remove_dir_all(copy) {
        // Another job has just removed it, or has just deployed into it.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

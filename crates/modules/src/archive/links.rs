//! Finds the symbolic links in a target that an archive may be written through, such as `/bin` to `usr/bin`.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// Maps the place of each such link to that of its folder. They are found before anything is extracted, so none is
/// the archive's own.
#[derive(Debug, Default)]
pub struct Links(HashMap<PathBuf, PathBuf>);

impl Links {
    /// A link counts if it leads to a folder inside `target`, and no other user could have made it.
    pub fn find<'a>(target: &Path, folders: impl Iterator<Item = &'a Path>) -> Self {
        let Ok(top) = target.canonicalize() else { return Self::default() };
        let folders: HashSet<_> = folders.flat_map(Path::ancestors).map(plain).collect();
        let follow = |place: PathBuf| {
            let path = Some(top.join(&place)).filter(|path| path.is_symlink() && is_trusted(path, 0))?;
            let real = path.canonicalize().ok().filter(|real| real.is_dir())?;
            Some((place, real.strip_prefix(&top).ok()?.to_owned()))
        };
        Self(folders.into_iter().filter_map(follow).collect())
    }

    pub fn contains(&self, place: &Path) -> bool {
        self.0.contains_key(&plain(place))
    }

    /// Returns the place of a folder, without links.
    pub fn resolve(&self, folder: &Path) -> PathBuf {
        let folder = plain(folder);
        let through = |link: &Path| Some(self.0.get(link)?.join(folder.strip_prefix(link).ok()?));
        folder.ancestors().find_map(through).unwrap_or_else(|| folder.clone())
    }
}

/// Returns a place without the `.` at its start.
pub fn plain(place: &Path) -> PathBuf {
    place.components().filter(|part| *part != Component::CurDir).collect()
}

/// Tells whether every link on the way to `path` belongs to root or to this user.
fn is_trusted(path: &Path, depth: usize) -> bool {
    const LONGEST_CHAIN: usize = 8;
    path.ancestors().all(|step| match (step.symlink_metadata(), step.read_link()) {
        (Ok(link), Ok(target)) => {
            [0, rustix::process::geteuid().as_raw()].contains(&link.uid())
                && depth < LONGEST_CHAIN
                && is_trusted(&step.with_file_name(target), depth + 1)
        }
        _ => true,
    })
}

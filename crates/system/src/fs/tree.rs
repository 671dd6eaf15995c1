//! Making, walking, copying, moving and removing whole folders.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use brine_error::{Error, Result, fail};
use walkdir::WalkDir;

use super::{Mode, OrCannot, Permissions, lstat, parent};
use crate::Writer;

impl Writer {
    /// Makes a folder and those above it that are missing. Only the new ones get `permissions`.
    pub fn make_folders(&self, path: &Path, permissions: Permissions) -> Result<()> {
        let missing: Vec<_> = path.ancestors().take_while(|up| !up.as_os_str().is_empty() && !up.is_dir()).collect();
        for folder in missing.into_iter().rev() {
            let mode_until_set = if permissions.mode.is_some() { 0o700 } else { self.masked(0o777) };
            match DirBuilder::new().mode(mode_until_set).create(folder) {
                // A parallel state was quicker.
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {}
                made => {
                    made.or_cannot("create", folder)?;
                    let made = folder.symlink_metadata().or_cannot("examine", folder)?;
                    let mode = permissions.mode.or(self.mode_under_umask(&made, 0o777));
                    self.set_permissions(folder, Permissions { mode, ..permissions })?;
                }
            }
        }
        Ok(())
    }

    pub fn remove(&self, path: &Path) -> Result<bool> {
        match lstat(path)? {
            None => return Ok(false),
            Some(found) if found.is_dir() => {
                refuse_root(path).and_then(|()| fs::remove_dir_all(path).or_cannot("remove", path))?
            }
            Some(_) => fs::remove_file(path).or_cannot("remove", path)?,
        }
        Ok(true)
    }

    /// Puts a symbolic link at `path`, in one step if a file or another link is there.
    pub fn link(&self, target: impl AsRef<OsStr>, path: &Path) -> Result<()> {
        let draft =
            tempfile::Builder::new().prefix(".brine-").make_in(parent(path), |draft| symlink(target.as_ref(), draft));
        draft.and_then(|draft| Ok(draft.persist(path)?)).or_cannot("create the link", path)
    }

    /// Copies a file's content. See [`Draft::commit`].
    pub fn copy_file(&self, from: &Path, to: &Path, permissions: Permissions) -> Result<()> {
        let mut original = File::open(from).or_cannot("read", from)?;
        let mut draft = self.draft(to)?;
        io::copy(&mut original, &mut draft).or_cannot("copy", from)?;
        draft.commit(permissions)
    }

    /// Copies a file, a link or a folder with all in it. `permissions` turns those of each original into its copy's.
    pub fn copy(&self, from: &Path, to: &Path, permissions: impl Fn(Permissions) -> Permissions) -> Result<()> {
        let top = Entry { path: from.to_owned(), metadata: from.symlink_metadata().or_cannot("examine", from)? };
        // Listed first, or a copy into the folder itself would never end.
        let below = if top.metadata.is_dir() { walk(from, None).collect::<Result<_>>()? } else { Vec::new() };
        let mut folders = Vec::new();
        for Entry { path, metadata } in [top].into_iter().chain(below) {
            let copy = PathBuf::from_iter(to.components().chain(path.strip_prefix(from).unwrap_or(&path).components()));
            let permissions = permissions(Permissions::of(&metadata));
            if metadata.is_dir() {
                self.make_folders(&copy, Permissions::with_mode(Mode::new(0o700)))?;
                folders.push((copy, permissions));
            } else if metadata.is_symlink() {
                self.link(path.read_link().or_cannot("read", &path)?, &copy)?;
                self.set_permissions(&copy, permissions)?;
            } else if metadata.is_file() {
                self.copy_file(&path, &copy, permissions)?;
            } else {
                fail!("cannot copy {}: it is not a file, a link or a folder", path.display());
            }
        }
        // Last, since a folder's own mode may not let it be filled.
        folders.iter().rev().try_for_each(|(folder, permissions)| self.set_permissions(folder, *permissions))
    }

    /// Gives something another name on the same file system.
    pub fn rename_in_place(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(from, to).or_cannot("move", from)
    }

    /// Moves anything, to another file system too.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        match fs::rename(from, to) {
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                self.copy(from, to, Permissions::within_reach)?;
                self.remove(from).map(drop)
            }
            moved => moved.or_cannot(&format!("move {} to", from.display()), to),
        }
    }
}

/// Removes whatever is at `path`, and says whether there was anything. Links are never followed.
/// A variable that renders as nothing must not wipe a machine.
pub fn refuse_root(folder: &Path) -> Result<()> {
    if folder.canonicalize().is_ok_and(|real| real.parent().is_none()) {
        fail!("refusing to remove or empty {}, which is the root folder", folder.display());
    }
    Ok(())
}

/// Something in a folder.
pub struct Entry {
    pub path: PathBuf,
    /// Its own, if it is a link that is not followed.
    pub metadata: Metadata,
}

/// Everything below `top`, by name, each folder before its content. What vanishes meanwhile is left out.
pub fn walk(top: &Path, max_depth: Option<usize>) -> impl Iterator<Item = Result<Entry>> + use<> {
    let walk = WalkDir::new(top).max_depth(max_depth.unwrap_or(usize::MAX)).sort_by_file_name();
    let entries = walk.into_iter().filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.depth() == 0));
    entries
        .map(|entry| entry.and_then(|entry| Ok(Entry { metadata: entry.metadata()?, path: entry.into_path() })))
        .filter(
            |entry| !matches!(entry, Err(cause) if cause.io_error().is_some_and(|io| io.kind() == ErrorKind::NotFound)),
        )
        .map(|entry| entry.map_err(|cause| Error::new(cause.to_string())))
}

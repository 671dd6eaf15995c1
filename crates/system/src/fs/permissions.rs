use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::Path;

use brine_error::Result;
use rustix::fs::OFlags;

use super::{Mode, OrCannot};
use crate::Writer;

/// Owner, group and mode. What is `None` is left as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<Mode>,
}

impl Permissions {
    pub fn of(metadata: &Metadata) -> Self {
        Self { uid: Some(metadata.uid()), gid: Some(metadata.gid()), mode: Some(Mode::of(metadata)) }
    }

    pub fn with_mode(mode: Mode) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }

    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self { uid: self.uid.or(fallback.uid), gid: self.gid.or(fallback.gid), mode: self.mode.or(fallback.mode) }
    }

    /// For a copy: only root can give a file away.
    #[must_use]
    pub fn within_reach(self) -> Self {
        if rustix::process::geteuid().is_root() { self } else { Self { uid: None, gid: None, ..self } }
    }

    /// The part that `metadata` does not meet. A link has no mode to meet.
    #[must_use]
    fn unmet_by(self, metadata: &Metadata) -> Self {
        Self {
            uid: self.uid.filter(|&uid| uid != metadata.uid()),
            gid: self.gid.filter(|&gid| gid != metadata.gid()),
            mode: self.mode.filter(|&mode| mode != Mode::of(metadata) && !metadata.is_symlink()),
        }
    }

    /// Sets them on a file that its caller has made, such as a temporary one.
    pub fn apply_to_open(self, file: &File) -> io::Result<()> {
        self.converge(&file.metadata()?, |uid, gid| fchown(file, uid, gid), |mode| file.set_permissions(mode.into()))
    }

    fn converge(
        self,
        metadata: &Metadata,
        set_owner: impl Fn(Option<u32>, Option<u32>) -> io::Result<()>,
        set_mode: impl Fn(Mode) -> io::Result<()>,
    ) -> io::Result<()> {
        let (unmet, old_mode) = (self.unmet_by(metadata), Mode::of(metadata));
        if unmet.uid.is_none() && unmet.gid.is_none() {
            return unmet.mode.map_or(Ok(()), set_mode);
        }
        // The new owners never get more than the new mode gives them.
        if let Some(mode) = unmet.mode {
            set_mode(Mode::new(mode.bits() & old_mode.bits()))?;
        }
        set_owner(unmet.uid, unmet.gid)?;
        // Even a mode that was right is set again, since a change of owner clears the set-id bits.
        self.mode.filter(|_| !metadata.is_symlink()).map_or(Ok(()), set_mode)
    }
}

impl Writer {
    /// Sets `permissions` on `path` itself, and never on what a link there points to.
    pub fn set_permissions(&self, path: &Path, permissions: Permissions) -> Result<()> {
        let metadata = path.symlink_metadata().or_cannot("examine", path)?;
        let set_owner = |uid, gid| lchown(path, uid, gid);
        permissions
            .converge(&metadata, set_owner, |mode| set_mode(path, mode))
            .or_cannot("set the owner and mode of", path)
    }

    /// Returns the bits with which to create something, so that it is never more open than the handle's umask allows.
    pub fn masked(&self, bits: u32) -> u32 {
        bits & !self.umask().map_or(0, Mode::bits)
    }

    /// Gives a file that was just created with [`Writer::masked`] bits what the umask of the process took from it.
    pub fn apply_umask(&self, file: &File, bits: u32) -> io::Result<()> {
        self.mode_under_umask(&file.metadata()?, bits).map_or(Ok(()), |mode| file.set_permissions(mode.into()))
    }

    /// Keeps the set-group-id bit that a new folder inherits.
    pub(super) fn mode_under_umask(&self, made: &Metadata, bits: u32) -> Option<Mode> {
        self.umask().map(|_| Mode::new((made.mode() & !0o777) | self.masked(bits)))
    }
}

/// `chmod` follows links, so a user who swaps one in could have root open up any file. Going by descriptor cannot.
fn set_mode(path: &Path, mode: Mode) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
    if handle.metadata()?.is_symlink() {
        return Err(rustix::io::Errno::LOOP.into());
    }
    match std::fs::set_permissions(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode.into()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => std::fs::set_permissions(path, mode.into()),
        outcome => outcome,
    }
}

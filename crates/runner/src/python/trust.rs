//! Python runs only from where nobody else can write: root, the login user and the effective user are trusted.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_functions::{Error, Result, fail};

const STICKY: u32 = 0o1000;
const OTHERS_WRITE: u32 = 0o022;

struct Owners([u32; 3]);

impl Owners {
    fn trusted() -> Self {
        let login = std::env::var("SUDO_UID").ok().and_then(|id| id.parse().ok());
        Self([0, rustix::process::geteuid().as_raw(), login.unwrap_or(0)])
    }

    fn accept(&self, found: &Metadata, is_sticky_enough: bool) -> bool {
        let is_shared = found.mode() & OTHERS_WRITE != 0 && !found.is_symlink();
        self.0.contains(&found.uid()) && (!is_shared || (is_sticky_enough && found.mode() & STICKY != 0))
    }
}

/// Whoever can write to a folder above `path` could swap it, unless that folder is sticky.
pub fn check_way_to(path: &Path) -> Result<()> {
    let owners = Owners::trusted();
    let is_sound = |step: &&Path| fs::symlink_metadata(step).is_ok_and(|found| owners.accept(&found, true));
    path.ancestors().find(|step| !is_sound(step)).map_or(Ok(()), refuse)
}

pub fn check_contents(folder: &Path) -> Result<()> {
    let (owners, mut unread): (_, Vec<PathBuf>) = (Owners::trusted(), vec![folder.into()]);
    if !fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && owners.accept(&found, false)) {
        return refuse(folder);
    }
    while let Some(folder) = unread.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            // Another job's Python makes and renames its bytecode meanwhile.
            let Ok(found) = entry.metadata() else { continue };
            if !owners.accept(&found, false) {
                return refuse(&entry.path());
            }
            unread.extend(found.is_dir().then(|| entry.path()));
        }
    }
    Ok(())
}

/// Makes a folder that only this user can enter, unless it is there.
pub fn private_folder(path: PathBuf) -> Result<PathBuf> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
    made.map_err(|cause| Error::during(format_args!("cannot make {}", path.display()), cause))?;
    Ok(path)
}

fn refuse(path: &Path) -> Result<()> {
    fail!("another user owns {} or can write to it", path.display())
}

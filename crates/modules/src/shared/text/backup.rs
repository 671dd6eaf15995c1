//! The copy that an edit leaves beside a file. Whose it is depends, in Salt, on the kind of edit.

use std::path::Path;

use brine_functions::Result;
use brine_system::Writer;
use brine_system::fs::{Mode, Permissions};

use crate::shared::arguments::BackupSuffix;

const SET_ID_BITS: u32 = 0o6000;

pub struct Backup {
    suffix: String,
    keeps_owner: bool,
}

impl Backup {
    /// One that belongs to the file's owner.
    pub fn for_owner(suffix: BackupSuffix) -> Option<Self> {
        suffix.0.map(|suffix| Self { suffix, keeps_owner: true })
    }

    /// One that belongs to the user who makes the edit.
    pub fn for_editor(suffix: BackupSuffix) -> Option<Self> {
        suffix.0.map(|suffix| Self { suffix, keeps_owner: false })
    }

    pub(super) fn make(&self, writer: &Writer, original: &Path) -> Result<()> {
        let mut copy = original.as_os_str().to_owned();
        copy.push(&self.suffix);
        writer.copy(original, copy.as_ref(), if self.keeps_owner { Permissions::within_reach } else { taken_over })
    }
}

/// Without the set-id bits, or a user's program would become one that runs as root.
fn taken_over(original: Permissions) -> Permissions {
    Permissions {
        uid: Some(rustix::process::geteuid().as_raw()),
        gid: None,
        mode: original.mode.map(|mode| Mode::new(mode.bits() & !SET_ID_BITS)),
    }
}

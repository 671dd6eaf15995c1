use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::Ignored;
use brine_functions::{Result, arguments};
use brine_value::map;

use super::default_config;
use crate::handles::Reads;
use crate::mount::fstab::{Edit, Entry, Fstab, MatchOn};
use crate::mount::mounts::{self, device};
use crate::registry::register_states;
use crate::shared::arguments::{AbsolutePath, CommaList};
use crate::shared::change::Change;

register_states! {
    /// Keeps an entry in the fstab.
    "mount.fstab_present" => present;
    /// Keeps an entry out of the fstab.
    "mount.fstab_absent" => absent;
}

arguments! {
    pub struct Present {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        /// The file system's type.
        fs_vfstype: String,
        /// The mount options.
        fs_mntops: CommaList<String>,
        /// The fstab's fifth field.
        fs_freq: u32 = 0,
        /// The fstab's sixth field.
        fs_passno: u32 = 0,
        /// How the entry names the device: `device`, `uuid`, `label`, `partuuid` or `partlabel`.
        mount_by: Option<String>,
        /// The fstab.
        config: AbsolutePath = default_config(),
        /// Whether to mount an entry that is new.
        mount: bool = true,
        /// As for `mount.mounted`.
        match_on: MatchOn,
        /// Whether an entry that is there stays as it is.
        not_change: bool = false,
        /// It is for AIX.
        _fs_mount: Ignored,
    }

    pub struct Absent {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        /// As for `mount.fstab_present`.
        mount_by: Option<String>,
        /// The fstab.
        config: AbsolutePath = default_config(),
    }
}

fn present(turn: &StateContext<'_>, state: Present) -> Result<CheckResult> {
    let reader = &turn.context.reader();
    let wanted = Entry {
        device: state.mount_by.map_or(Ok(state.name.clone()), |kind| device::rename(reader, &state.name, &kind))?,
        point: state.fs_file,
        fstype: state.fs_vfstype,
        options: state.fs_mntops.0,
        dump: state.fs_freq,
        pass: state.fs_passno,
    }
    .tidied()?;
    let mut fstab = Fstab::read(&state.config)?;
    let subject = format!("The entry for {} in {}", wanted.point, state.config.display());
    Ok(match fstab.set(&wanted, &state.match_on) {
        Some(Edit::Added) => {
            let is_due = state.mount && wanted.fstype != "swap" && mounts::at(&wanted.point)?.is_none();
            let verb = if is_due { "added and mounted" } else { "added" };
            // Mounting comes first, so that what cannot be mounted does not hold up the next boot.
            Change::new((is_due.then(|| mounts::mount(&wanted, None)), fstab), subject, verb)
                .reporting(map! { "persist" => "new" })
        }
        Some(Edit::Updated) if !state.not_change => {
            Change::new(fstab, subject, "updated").reporting(map! { "persist" => "change" })
        }
        _ => CheckResult::unchanged(format!("{subject} is already there")),
    })
}

fn absent(turn: &StateContext<'_>, state: Absent) -> Result<CheckResult> {
    let reader = &turn.context.reader();
    // A device that is gone has no other name to look up, so its mount point has to do.
    let device =
        state.mount_by.map_or(Some(state.name.clone()), |kind| device::rename(reader, &state.name, &kind).ok());
    let mut fstab = Fstab::read(&state.config)?;
    let subject = format!("The entry for {} in {}", state.fs_file, state.config.display());
    if !fstab.remove(&state.fs_file, device.as_deref()) {
        return Ok(CheckResult::unchanged(format!("{subject} is already missing")));
    }
    Ok(Change::new(fstab, subject, "removed").reporting(map! { "persist" => "removed" }))
}

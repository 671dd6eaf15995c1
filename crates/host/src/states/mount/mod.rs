mod fstab;
mod mounted;
mod swap;
mod unmounted;

use brine_engine::{State, states};

use crate::arguments::AbsolutePath;
use crate::settings::fstab::{Edit, PATH};

pub const STATES: &[State] = states! {
    /// Mounts a file system, and records it in the fstab. A watch remounts it.
    "mount.mounted" => mounted::check, react: mounted::remount;
    /// Unmounts a file system.
    "mount.unmounted" => unmounted::check;
    /// Puts a swap area to use, and records it in the fstab.
    "mount.swap" => swap::check;
    /// Keeps an entry in the fstab.
    "mount.fstab_present" => fstab::present;
    /// Keeps an entry out of the fstab.
    "mount.fstab_absent" => fstab::absent;
};

fn default_config() -> AbsolutePath {
    AbsolutePath::new(PATH.into())
}

/// The value of `persist` among the changes.
fn persist_word(edit: Edit) -> &'static str {
    match edit {
        Edit::Added => "new",
        Edit::Updated => "update",
    }
}

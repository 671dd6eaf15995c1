use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::IgnoredKeywords;
use brine_functions::{Result, arguments};
use brine_system::accounts::{Account, User};
use brine_value::Map;

use super::default_config;
use crate::mount::fstab::Fstab;
use crate::mount::mounts;
use crate::registry::register_states;
use crate::shared::arguments::AbsolutePath;
use crate::shared::change::Change;

register_states! {
    /// Unmounts a file system.
    "mount.unmounted" => check;
}

arguments! {
    pub struct Unmounted {
        /// The mount point.
        name: String,
        /// With `persist`, only an entry for this device is removed.
        device: Option<String>,
        /// The fstab.
        config: AbsolutePath = default_config(),
        /// Whether to remove its entry from the fstab.
        persist: bool = false,
        /// Who runs `umount`.
        user: Option<String>,
        _others: IgnoredKeywords,
    }
}

fn check(_: &StateContext<'_>, state: Unmounted) -> Result<CheckResult> {
    let user = state.user.as_deref().map(User::require).transpose()?;
    let unmount = mounts::at(&state.name)?.map(|active| mounts::unmount(&active.point, user));
    let mut fstab = Fstab::read(&state.config)?;
    let purge = (state.persist && fstab.remove(&state.name, state.device.as_deref())).then_some(fstab);
    let verb = match (&unmount, &purge) {
        (None, None) => return Ok(CheckResult::unchanged("Target was already unmounted")),
        (Some(_), None) => "unmounted",
        (None, Some(_)) => "removed from the fstab",
        (Some(_), Some(_)) => "unmounted and removed from the fstab",
    };
    let mut changes = Map::new();
    changes.extend(unmount.is_some().then(|| ("umount".into(), true.into())));
    changes.extend(purge.is_some().then(|| ("persist".into(), "purged".into())));
    Ok(Change::new((unmount, purge), state.name, verb).reporting(changes))
}

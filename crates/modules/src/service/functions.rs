use brine_functions::arguments::{Ignored, IgnoredKeywords, Unsupported};
use brine_functions::{Context, Result, arguments};
use brine_value::{Map, Value, glob};

use crate::registry::register_functions;
use crate::service::systemd::{self, Activity, Unit};
use crate::shared::effect::Effect;

register_functions! {
    /// Whether a service runs. For a glob, a mapping.
    "service.status" => status, Bare;
    /// Whether there is such a service.
    "service.available" => |_: &Context, query: Named| Ok(query.unit()?.status()?.exists), Bare;
    /// Whether there is no such service.
    "service.missing" => |_: &Context, query: Named| Ok(!query.unit()?.status()?.exists), Bare;
    /// Whether a service starts at boot.
    "service.enabled" => |_: &Context, query: Named| query.unit()?.is_enabled(), Bare;
    /// Whether a service does not start at boot.
    "service.disabled" => |_: &Context, query: Named| Ok(!query.unit()?.is_enabled()?), Bare;
    /// Whether a service is masked.
    "service.masked" => |_: &Context, query: Mask| Ok(Unit::new(&query.name)?.is_masked(query.runtime)), Bare;
    /// Every unit that has a file.
    "service.get_all" => |_: &Context, ()| list(&["list-unit-files"]), Bare;
    /// The units that start at boot.
    "service.get_enabled" => |_: &Context, ()| list(&["list-unit-files", "--state=enabled"]), Bare;
    /// The units that could start at boot, but do not.
    "service.get_disabled" => |_: &Context, ()| list(&["list-unit-files", "--state=disabled"]), Bare;
    /// The units that run.
    "service.get_running" => |_: &Context, ()| list(&["list-units", "--state=running"]), Bare;
    /// Starts a service.
    "service.start" => |_: &Context, call| act(call, "start"), Changes;
    /// Stops a service.
    "service.stop" => |_: &Context, call| act(call, "stop"), Changes;
    /// Restarts a service.
    "service.restart" => |_: &Context, call| act(call, "restart"), Changes;
    /// Has a service read its configuration again.
    "service.reload" => |_: &Context, call| act(call, "reload"), Changes;
    /// Reloads a service, or restarts it if it cannot reload.
    "service.force_reload" => |_: &Context, call| act(call, "force-reload"), Changes;
    /// Has a service start at boot.
    "service.enable" => |_: &Context, call| act(call, "enable"), Changes;
    /// Keeps a service from starting at boot.
    "service.disable" => |_: &Context, call| act(call, "disable"), Changes;
    /// Keeps a service from being started at all.
    "service.mask" => |_: &Context, call| set_masked(call, true), Changes;
    /// Lifts a mask.
    "service.unmask" => |_: &Context, call| set_masked(call, false), Changes;
    /// Has systemd read all unit files again.
    "service.systemctl_reload" => |_: &Context, ()| systemd::reload_daemon().perform().map(|()| true), Changes;
}

arguments! {
    struct Named {
        /// The unit. Without a suffix such as `.timer` it is a service.
        name: String,
        /// systemd knows a service's processes.
        _sig: Ignored,
        _root: Unsupported,
    }

    struct Action {
        /// The unit.
        name: String,
        /// Whether to return without waiting for it.
        no_block: bool = false,
        /// Whether to lift a mask first.
        unmask: bool = false,
        /// Whether to lift a mask that lasts until reboot first.
        unmask_runtime: bool = false,
        _root: Unsupported,
        _others: IgnoredKeywords,
    }

    struct Mask {
        /// The unit.
        name: String,
        /// Whether the mask is the one that lasts until reboot.
        runtime: bool = false,
        _root: Unsupported,
    }
}

impl Named {
    fn unit(&self) -> Result<Unit> {
        Unit::new(&self.name)
    }
}

fn list(arguments: &[&str]) -> Result<Value> {
    Ok(systemd::list(arguments)?.into_iter().collect())
}

fn status(_: &Context, query: Named) -> Result<Value> {
    let is_running = |name: &str| Ok(Unit::new(name)?.status()?.activity == Activity::Running);
    if !glob::is_pattern(&query.name) {
        return is_running(&query.name).map(Value::from);
    }
    let matching = systemd::list(&["list-unit-files"])?.into_iter().filter(|name| glob::matches(&query.name, name));
    matching.map(|name| is_running(&name).map(|runs| (name, runs))).collect::<Result<Map>>().map(Value::from)
}

fn act(call: Action, verb: &str) -> Result<bool> {
    let unit = Unit::new(&call.name)?;
    unit.fresh_status()?;
    let command = unit.command(verb).flags([(call.no_block, "--no-block")]);
    (unit.unmasking(call.unmask, call.unmask_runtime), command).perform().map(|()| true)
}

fn set_masked(call: Mask, is_masked: bool) -> Result<bool> {
    Unit::new(&call.name)?.set_masked(is_masked, call.runtime).perform().map(|()| true)
}

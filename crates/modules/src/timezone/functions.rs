use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_system::process::Command;

use crate::handles::{Reads, Writes};
use crate::registry::register_functions;
use crate::shared::effect::Effect;
use crate::timezone::{self, SetZone};

register_functions! {
    /// The machine's time zone, such as `Europe/Oslo`.
    "timezone.get_zone" => |_: &Context, (): ()| timezone::current(), Bare;
    /// The zone's abbreviation at present, such as `CET`.
    "timezone.get_zonecode" => |context: &Context, (): ()| Command::new("date").arg("+%Z").read(&context.reader()), Bare;
    /// The zone's offset at present, such as `+0100`.
    "timezone.get_offset" => |context: &Context, (): ()| Command::new("date").arg("+%z").read(&context.reader()), Bare;
    /// What the hardware clock keeps: `UTC` or `localtime`.
    "timezone.get_hwclock" => get_hwclock, Bare;
    /// Whether a zone is the machine's.
    "timezone.zone_compare" => |_: &Context, zone: Zone| timezone::is_current(&zone.timezone), Bare;
    /// Sets the machine's time zone.
    "timezone.set_zone" => set_zone, Changes;
}

arguments! {
    struct Zone {
        /// The zone, such as `Europe/Oslo`.
        timezone: String,
    }
}

fn get_hwclock(_: &Context, (): ()) -> Result<&'static str> {
    Ok(if timezone::clock_keeps_utc() { "UTC" } else { "localtime" })
}

fn set_zone(context: &ChangeContext, zone: Zone) -> Result<bool> {
    SetZone::new(context, &zone.timezone).perform(&context.writer()).map(|()| true)
}

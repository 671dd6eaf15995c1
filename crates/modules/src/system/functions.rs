use brine_functions::{Context, Result, arguments};
use brine_system::process::Command;

use crate::registry::register_functions;

register_functions! {
    /// Reboots the machine.
    "system.reboot" => |_: &Context, when: When| when.shut_down("-r"), Changes;
    /// Shuts the machine down.
    "system.shutdown" => |_: &Context, when: When| when.shut_down("-h"), Changes;
    /// Turns the machine off at once.
    "system.poweroff" => |_: &Context, (): ()| Command::new("poweroff").read(), Changes;
}

arguments! {
    struct When {
        /// In how many minutes, or at what time. By default, now.
        at_time: Option<String>,
    }
}

impl When {
    fn shut_down(&self, option: &str) -> Result<String> {
        Command::new("shutdown").args([option, "--", self.at_time.as_deref().unwrap_or("now")]).read()
    }
}

use brine_functions::{ChangeContext, Result, arguments};
use brine_system::Writer;
use brine_system::process::Command;

use crate::handles::Writes;
use crate::registry::register_functions;

register_functions! {
    /// Reboots the machine.
    "system.reboot" => |context: &ChangeContext, when: When| when.shut_down(&context.writer(), "-r"), Changes;
    /// Shuts the machine down.
    "system.shutdown" => |context: &ChangeContext, when: When| when.shut_down(&context.writer(), "-h"), Changes;
    /// Turns the machine off at once.
    "system.poweroff" => |context: &ChangeContext, (): ()| Command::new("poweroff").execute(&context.writer()), Changes;
}

arguments! {
    struct When {
        /// In how many minutes, or at what time. By default, now.
        at_time: Option<String>,
    }
}

impl When {
    fn shut_down(&self, writer: &Writer, option: &str) -> Result<String> {
        Command::new("shutdown").args([option, "--", self.at_time.as_deref().unwrap_or("now")]).execute(writer)
    }
}

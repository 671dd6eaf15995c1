use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_system::process::Command;
use brine_value::{Map, map};

use crate::handles::{Reads, Writes};
use crate::registry::register_functions;
use crate::shared::arguments::AbsolutePath;
use crate::shared::effect::Effect;
use crate::shared::settings;
use crate::sysctl::{self, Assign};

register_functions! {
    /// A kernel parameter's value.
    "sysctl.get" => |_: &Context, get: Get| sysctl::get(&get.name), Bare;
    /// All kernel parameters, or those that a file sets.
    "sysctl.show" => show, Bare;
    /// The file in which settings are recorded by default.
    "sysctl.default_config" => |_: &Context, (): ()| Ok(sysctl::default_config()), Bare;
    /// Sets a kernel parameter until the next boot.
    "sysctl.assign" => assign, Changes;
    /// Sets a kernel parameter, now and for later boots.
    "sysctl.persist" => persist, Changes;
}

arguments! {
    struct Get {
        /// The parameter.
        name: String,
    }

    struct Show {
        /// The file to read in place of the kernel.
        config_file: Option<AbsolutePath>,
    }

    struct Setting {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
    }

    struct Persist {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
        /// The file to record it in.
        config: Option<AbsolutePath>,
    }
}

fn show(context: &Context, show: Show) -> Result<Map> {
    let listing = match show.config_file {
        Some(file) => settings::read(&*file)?,
        None => Command::new("sysctl").arg("-a").query(&context.reader())?.stdout_text(),
    };
    Ok(sysctl::settings(&listing).collect())
}

fn assign(context: &ChangeContext, Setting { name, value }: Setting) -> Result<Map> {
    let answer = map! { &name => &value };
    Assign { name, value }.perform(&context.writer()).map(|()| answer)
}

fn persist(context: &ChangeContext, call: Persist) -> Result<&'static str> {
    match sysctl::persist(&call.name, &call.value, call.config.as_deref())? {
        Some(effect) => effect.perform(&context.writer()).map(|()| "Updated"),
        None => Ok("Already set"),
    }
}

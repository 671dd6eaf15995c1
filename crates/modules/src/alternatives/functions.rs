use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_value::Value;

use crate::alternatives::Alternative;
use crate::handles::{Reads, Writes};
use crate::registry::register_functions;

register_functions! {
    /// The program that a name leads to, or false.
    "alternatives.show_current" => show_current, Bare;
    /// What `update-alternatives` says of a name.
    "alternatives.display" => |context: &Context, query: Named| Ok(Alternative::new(&query.name)?.display(&context.reader(), )?.0), Bare;
    /// Whether a program is one of the alternatives for a name.
    "alternatives.check_exists" => check_exists, Bare;
    /// Whether a name leads to a program.
    "alternatives.check_installed" => check_installed, Bare;
    /// Registers a program as one of the alternatives for a name.
    "alternatives.install" => install, Changes;
    /// Takes a program off the alternatives for a name.
    "alternatives.remove" => |context: &ChangeContext, call: Choice| Alternative::new(&call.name)?.remove(&call.path).execute(&context.writer()), Changes;
    /// Chooses one of the alternatives.
    "alternatives.set" => |context: &ChangeContext, call: Choice| Alternative::new(&call.name)?.set(&call.path).execute(&context.writer()), Changes;
    /// Leaves the choice to the priorities.
    "alternatives.auto" => |context: &ChangeContext, call: Named| Alternative::new(&call.name)?.auto().execute(&context.writer()), Changes;
}

arguments! {
    struct Named {
        /// The name, such as `editor`.
        name: String,
    }

    struct Choice {
        /// The name, such as `editor`.
        name: String,
        /// The program.
        path: String,
    }

    struct Install {
        /// The name, such as `editor`.
        name: String,
        /// The link that users run, such as `/usr/bin/editor`.
        link: String,
        /// The program.
        path: String,
        /// The highest is chosen, unless one has been set.
        priority: i64,
    }
}

fn show_current(_: &Context, query: Named) -> Result<Value> {
    Ok(Alternative::new(&query.name)?.current().map_or(false.into(), Value::from))
}

fn check_exists(context: &Context, query: Choice) -> Result<bool> {
    Ok(Alternative::new(&query.name)?.display(&context.reader())?.offers(&query.path))
}

fn check_installed(_: &Context, query: Choice) -> Result<bool> {
    Ok(Alternative::new(&query.name)?.current() == Some(query.path))
}

fn install(context: &ChangeContext, call: Install) -> Result<String> {
    Alternative::new(&call.name)?.install(&call.link, &call.path, call.priority).execute(&context.writer())
}

use brine_functions::{Context, Result, arguments};
use brine_value::Value;

use crate::alternatives::Alternative;
use crate::registry::register_functions;

register_functions! {
    /// The program that a name leads to, or false.
    "alternatives.show_current" => show_current, Bare;
    /// What `update-alternatives` says of a name.
    "alternatives.display" => |_: &Context, query: Named| Ok(Alternative::new(&query.name)?.display()?.0), Bare;
    /// Whether a program is one of the alternatives for a name.
    "alternatives.check_exists" => check_exists, Bare;
    /// Whether a name leads to a program.
    "alternatives.check_installed" => check_installed, Bare;
    /// Registers a program as one of the alternatives for a name.
    "alternatives.install" => install, Changes;
    /// Takes a program off the alternatives for a name.
    "alternatives.remove" => |_: &Context, call: Choice| Alternative::new(&call.name)?.remove(&call.path).read(), Changes;
    /// Chooses one of the alternatives.
    "alternatives.set" => |_: &Context, call: Choice| Alternative::new(&call.name)?.set(&call.path).read(), Changes;
    /// Leaves the choice to the priorities.
    "alternatives.auto" => |_: &Context, call: Named| Alternative::new(&call.name)?.auto().read(), Changes;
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

fn check_exists(_: &Context, query: Choice) -> Result<bool> {
    Ok(Alternative::new(&query.name)?.display()?.offers(&query.path))
}

fn check_installed(_: &Context, query: Choice) -> Result<bool> {
    Ok(Alternative::new(&query.name)?.current() == Some(query.path))
}

fn install(_: &Context, call: Install) -> Result<String> {
    Alternative::new(&call.name)?.install(&call.link, &call.path, call.priority).read()
}

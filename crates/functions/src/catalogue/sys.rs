use std::collections::BTreeSet;

use crate::arguments::Rest;
use crate::{Context, Error, Registry, Result, arguments, functions};
use brine_value::{Map, Value, glob};

use super::{Catalogue, Entry};

pub static SYS: Registry = Registry(&[functions! {
    /// What functions do, and their arguments.
    "sys.doc" => |context, chosen: Choice| Ok(chosen.docs(&catalogue(context)?.functions)), Bare;
    /// What states do, and their arguments.
    "sys.state_doc" => |context, chosen: Choice| Ok(chosen.docs(&catalogue(context)?.states)), Bare;
    /// What runner functions do, and their arguments.
    "sys.runner_doc" => |context, chosen: Choice| Ok(chosen.docs(&catalogue(context)?.master_functions)), Bare;
    /// The names of functions.
    "sys.list_functions" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.functions, |entry| entry.name)), Bare;
    /// The names of states.
    "sys.list_state_functions" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.states, |entry| entry.name)), Bare;
    /// The names of runner functions.
    "sys.list_runner_functions" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.master_functions, |entry| entry.name)), Bare;
    /// The modules that have functions.
    "sys.list_modules" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.functions, Entry::module)), Bare;
    /// The modules that have states.
    "sys.list_state_modules" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.states, Entry::module)), Bare;
    /// The modules that have runner functions.
    "sys.list_runners" => |context, chosen: Choice| Ok(chosen.list(&catalogue(context)?.master_functions, Entry::module)), Bare;
    /// Succeeds: no module is ever stale.
    "sys.reload_modules" => |_, ()| Ok(true), Bare;
}]);

fn catalogue(context: &Context) -> Result<&Catalogue> {
    context.machine.catalogue().ok_or_else(|| Error::new("the manual is only on the master"))
}

arguments! {
    struct Choice {
        /// Modules, full names, or globs for those. Without any, all are meant.
        names: Rest,
    }
}

impl Choice {
    fn includes(&self, entry: &Entry) -> bool {
        let is_meant = |name: String| name.trim_end_matches('.') == entry.module() || glob::matches(&name, entry.name);
        self.names.0.is_empty() || self.names.0.iter().map(Value::to_string).any(is_meant)
    }

    fn docs(&self, entries: &[Entry]) -> Map {
        entries.iter().filter(|entry| self.includes(entry)).map(|entry| (entry.name, entry.describe())).collect()
    }

    fn list(&self, entries: &[Entry], label: fn(&Entry) -> &'static str) -> Value {
        let labels: BTreeSet<_> = entries.iter().filter(|entry| self.includes(entry)).map(label).collect();
        labels.into_iter().collect()
    }
}

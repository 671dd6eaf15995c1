use std::collections::BTreeSet;

use brine_functions::arguments::Rest;
use brine_functions::{Registry, arguments, functions};
use brine_value::{Map, Value, glob};

use super::{Entry, functions, runners, states};

pub static SYS: Registry = Registry(&[functions! {
    /// What functions do, and their arguments.
    "sys.doc" => |_, chosen: Choice| Ok(chosen.docs(functions())), Bare;
    /// What states do, and their arguments.
    "sys.state_doc" => |_, chosen: Choice| Ok(chosen.docs(states())), Bare;
    /// What runner functions do, and their arguments.
    "sys.runner_doc" => |_, chosen: Choice| Ok(chosen.docs(runners())), Bare;
    /// The names of functions.
    "sys.list_functions" => |_, chosen: Choice| Ok(chosen.list(functions(), |entry| entry.name)), Bare;
    /// The names of states.
    "sys.list_state_functions" => |_, chosen: Choice| Ok(chosen.list(states(), |entry| entry.name)), Bare;
    /// The names of runner functions.
    "sys.list_runner_functions" => |_, chosen: Choice| Ok(chosen.list(runners(), |entry| entry.name)), Bare;
    /// The modules that have functions.
    "sys.list_modules" => |_, chosen: Choice| Ok(chosen.list(functions(), Entry::module)), Bare;
    /// The modules that have states.
    "sys.list_state_modules" => |_, chosen: Choice| Ok(chosen.list(states(), Entry::module)), Bare;
    /// The modules that have runner functions.
    "sys.list_runners" => |_, chosen: Choice| Ok(chosen.list(runners(), Entry::module)), Bare;
    /// Succeeds: no module is ever stale.
    "sys.reload_modules" => |_, ()| Ok(true), Bare;
}]);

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

    fn docs(&self, entries: Vec<Entry>) -> Map {
        entries.iter().filter(|entry| self.includes(entry)).map(|entry| (entry.name, entry.describe())).collect()
    }

    fn list(&self, entries: Vec<Entry>, label: fn(&Entry) -> &'static str) -> Value {
        let labels: BTreeSet<_> = entries.iter().filter(|entry| self.includes(entry)).map(label).collect();
        labels.into_iter().collect()
    }
}

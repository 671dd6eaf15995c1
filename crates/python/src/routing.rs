//! Decides which calls on a host go to Python. Master and runner use this one rule.

use std::sync::Arc;

use brine_functions::catalogue::SYS;
use brine_functions::{Access, Context, NameKind, PythonNames, SHARED, Twin};

/// Only brine can do these, whatever else a bundle runs. `shim/worker/stock.py` hands them to Salt's modules.
const OWN_FUNCTIONS: [&str; 2] = ["thin.cleanup", "venv.cleanup"];

/// Says what a host's Salt Bundle is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BundleRole {
    /// It runs every state, and the functions that act on the host.
    Everything,
    /// It runs what brine has no twin for.
    Gaps,
}

#[derive(Clone, Default)]
pub struct Routing {
    pub tree: Arc<PythonNames>,
    pub bundle: Option<BundleRole>,
}

impl Routing {
    /// `master_may_have` tells whether the master's Salt may have the name. It is called only if that decides it.
    pub fn takes(
        &self,
        context: &Context,
        (kind, name): (NameKind, &str),
        twin: Twin,
        master_may_have: impl FnOnce() -> bool,
    ) -> bool {
        if self.tree.contains(kind, name) {
            return true;
        }
        let is_trees_module = || self.tree.contains(kind, name.split('.').next().unwrap_or(name));
        match (self.bundle, twin) {
            (Some(BundleRole::Everything), Twin::Fits) => kind == NameKind::State || acts_on_host(context, name),
            (_, Twin::Fits) => false,
            (Some(_), _) => true,
            (None, Twin::Missing) if is_trees_module() => true,
            (None, _) => master_may_have(),
        }
    }
}

fn acts_on_host(context: &Context, name: &str) -> bool {
    let is_own = OWN_FUNCTIONS.contains(&name) || SHARED.find(name).or_else(|| SYS.find(name)).is_some();
    !is_own && context.machine.functions().find(name).is_some_and(|function| function.access != Access::Bare)
}

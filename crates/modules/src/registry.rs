//! Gathers the states and functions that each file registers, so that no list has to name them again.

use std::sync::LazyLock;

use brine_engine::{Library, State};
use brine_functions::{Function, Registry};

pub struct States(pub &'static [State]);
pub struct Functions(pub &'static [Function]);

inventory::collect!(States);
inventory::collect!(Functions);

pub static STATES: LazyLock<Library> =
    LazyLock::new(|| Library(sorted(inventory::iter::<States>().map(|group| group.0), |state| state.name)));

pub static FUNCTIONS: LazyLock<Registry> =
    LazyLock::new(|| Registry(sorted(inventory::iter::<Functions>().map(|group| group.0), |function| function.name)));

/// Sorts the groups by name, since the linker decides the order in which they come.
fn sorted<T>(groups: impl Iterator<Item = &'static [T]>, name: fn(&T) -> &'static str) -> &'static [&'static [T]] {
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| group.first().map(name));
    groups.leak()
}

/// Adds states to [`STATES`]. They are written as for [`brine_engine::states!`].
macro_rules! register_states {
    ($($states:tt)*) => {
        inventory::submit!($crate::registry::States(brine_engine::states! { $($states)* }));
    };
}

/// Adds functions to [`FUNCTIONS`]. They are written as for [`brine_functions::functions!`].
macro_rules! register_functions {
    ($($functions:tt)*) => {
        inventory::submit!($crate::registry::Functions(brine_functions::functions! { $($functions)* }));
    };
}

pub(crate) use {register_functions, register_states};

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The compiler refuses a field that is never read, unless its name starts with `_`.
    #[test]
    fn an_argument_that_is_never_read_is_refused_or_says_why() {
        use brine_functions::arguments::Role;
        let states = STATES.all().map(|state| (state.name, state.params));
        for (name, params) in states.chain(FUNCTIONS.all().map(|function| (function.name, function.params))) {
            for param in params.iter().filter(|param| param.field.starts_with('_')) {
                let is_declared = match param.role {
                    Role::Unsupported { .. } | Role::IgnoredKeywords => true,
                    Role::Ignored => !param.doc.is_empty(),
                    Role::Honoured | Role::Rest | Role::Keywords => false,
                };
                assert!(is_declared, "{name} accepts '{}' and never reads it", param.name());
            }
        }
    }

    #[test]
    fn each_name_is_registered_once() {
        let (mut states, mut functions) = (HashSet::new(), HashSet::new());
        STATES.all().for_each(|state| assert!(states.insert(state.name), "{}", state.name));
        FUNCTIONS.all().for_each(|function| assert!(functions.insert(function.name), "{}", function.name));
        assert!(states.contains("file.managed") && functions.contains("cmd.run"));
    }
}

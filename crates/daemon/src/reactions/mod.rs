//! Renders the reactor's files into the reactions that they ask for.

mod insertions;
mod machine;
mod map;
mod reaction;

pub use self::map::{ReactorMap, Rendered};
pub use self::reaction::{Action, Reaction};

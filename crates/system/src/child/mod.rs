//! Starts, watches and kills child processes. Each gets a session of its own, no descriptors but the standard three,
//! and default signal handling.

mod capture;
mod output;
mod running;
mod search;
mod spawn;
mod tree;

pub use capture::Printed;
pub use output::{OUTPUT_LIMIT, Output, Status};
pub use running::{ChildEvent, Children};
pub use search::{STANDARD_PATH, is_executable, search, which};
pub use spawn::{Credentials, Launch, Limit, Variables};
pub use tree::kill_tree;

//! Running other programs. Each gets a session of its own, no descriptors but the standard three, and default signal
//! handling.

mod capture;
mod command;
mod environment;
mod live;
mod output;
mod running;
mod spawn;
#[cfg(test)]
mod tests;

pub use command::Command;
pub use environment::{default_shell, export, which};
pub use live::{Printed, listen};
pub use output::{Output, Status};
pub use running::kill_all;

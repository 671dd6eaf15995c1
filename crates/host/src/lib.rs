//! What acts on a machine: states, execution functions and grains. This crate knows no SSH.
//!
//! `states` and `functions` hold one module for each of Salt's, and list them in [`STATES`] and [`FUNCTIONS`]. What
//! they share sits beside them. All of it is linked into a static runner, so nothing may call the C library's name
//! service: users and groups come from [`accounts`].

mod access;
pub mod accounts;
mod alternatives;
mod apps;
mod archive;
mod arguments;
mod cache;
mod checksum;
mod control;
mod debconf;
mod diff;
mod encoding;
pub mod fs;
mod functions;
pub mod grains;
mod invocation;
mod machine;
mod network;
mod openssh;
mod packages;
mod pattern;
pub mod process;
mod settings;
mod source;
mod states;
mod systemd;
mod template;
mod text;

pub use functions::FUNCTIONS;
pub use functions::cleanup::FUNCTIONS as CLEANUP_FUNCTIONS;
pub use machine::{Copies, Janitor, JobMachine, LocalMachine};
pub use states::STATES;

/// The release of Salt whose behaviour brine follows, for trees that branch on it.
const SALT_VERSION: [u32; 2] = [3008, 4];

fn salt_version() -> String {
    SALT_VERSION.map(|part| part.to_string()).join(".")
}

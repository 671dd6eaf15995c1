//! Reaching a host over SSH.

mod connector;
mod file_cache;
mod identity;
mod known_hosts;
mod login;
mod openssh_options;
mod options;
mod session;
mod trust;

pub use connector::Connector;
pub use options::{AddressFamily, HostKeyPolicy, LoginMethod, SshOptions};
pub(crate) use session::Session;

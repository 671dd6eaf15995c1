//! Reaching a host over SSH.

mod algorithms;
mod client;
mod config_file;
mod connector;
mod dialer;
mod file_cache;
mod identity;
mod known_hosts;
mod login;
mod openssh_options;
mod option_values;
mod options;
mod route;
mod session;
mod trust;

pub use connector::Connector;
pub use identity::ensure_key;
pub use options::{AddressFamily, HostKeyPolicy, LoginMethod, Proxy, RemoteForward, SshOptions, default_keys};
pub(crate) use session::Session;

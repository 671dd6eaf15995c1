//! One byte stream to a host, over SSH or through a local shell. Knows nothing of Salt.
//!
//! A [`Connector`] turns [`SshOptions`] into a [`Connection`]; [`Connection::local`] makes one without a network.
//! [`Connection::exec`] starts a command there and gives its [`Channel`].

mod channel;
mod connection;
mod connector;
mod error;
mod local;
mod secret;
mod ssh;

pub use channel::{Channel, ChannelReader, ChannelWriter, Exit, Process, Terminal, last_lines, printable};
pub use connection::{Connection, OUTPUT_LIMIT, Output};
pub use connector::Connector;
pub use error::{Error, HostKeyError, OptionError, Place, Stage};
pub use local::LocalOptions;
pub use secret::Secret;
pub use ssh::{AddressFamily, HostKeyPolicy, LoginMethod, Proxy, RemoteForward, SshOptions, default_keys, ensure_key};

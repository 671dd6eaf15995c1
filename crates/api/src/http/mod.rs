//! Salt's REST protocol. [`connection`] takes connections, and [`routes`] lists what can be asked on them.

mod body;
mod calls;
mod connection;
mod hook;
mod jobs;
mod place;
mod reply;
mod routes;
mod session;
mod status;
mod stream;
mod tail;

pub use self::connection::{Acceptor, bind};
pub use self::hook::Hooks;
pub use self::place::Places;
pub use self::routes::{Handles, Routes};
pub use self::status::Monitor;
pub use self::stream::Streams;

//! Runs the system's `ssh`, for what the built-in client lacks.
//!
//! One `ssh` logs in and stays as a connection-sharing master in a private folder. Commands are started through its
//! control socket, so they cost no process and no further login, and appear on no command line.

mod arguments;
mod askpass;
mod control;
mod failure;
mod login;
mod process;
mod session;

pub(super) use login::log_in;
pub(super) use session::Session;

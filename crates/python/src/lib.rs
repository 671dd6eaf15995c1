//! Drives a Python child process, the worker (`shim/worker`), on a host or on the master.
//!
//! A [`Pool`] starts workers when they are first needed, and sends them [`Request`]s. While a worker serves one it may
//! ask for brine's functions, states and files, which may lead to a further request: all of that shares one stack.
//! This crate knows nothing of locks, records or requisites.

mod answers;
mod archive;
mod extensions;
mod names;
mod pool;
mod protocol;
mod provider;
pub mod requests;
mod routing;
mod states;
#[cfg(test)]
mod tests;
mod worker;

pub use archive::{PackOptions, SaltArchive, default_salt_python, installed_names};
pub use extensions::{Extensions, remove_unused};
pub use names::add_folder;
pub use pool::Pool;
pub use protocol::Request;
pub use provider::Provider;
pub use requests::{SaltSource, Setup};
pub use routing::{BundleRole, Routing};
pub use states::PlanStates;

//! The one gate. A [`Caller`] can be had only from [`UnverifiedClient`]'s checks of a token or a password, and a
//! [`Permit`] only from a caller's ACL. Whatever starts a job or reads one takes one of the two, and nothing outside
//! this module can make either.

mod caller;
mod gate;
mod throttle;

pub use self::caller::{Caller, Granted, HookPermit, Permit};
pub use self::gate::{Credentials, Gate, UnverifiedClient};

//! The daemon: the HTTP API, authentication, presence and the reactor. All of them start jobs through the master.

mod audit;
mod auth;
mod call;
mod daemon;
mod events;
mod http;
mod metrics;
mod presence;
mod problem;
mod reactor;
mod setup;
mod startup;
mod worker;

pub use self::daemon::serve;

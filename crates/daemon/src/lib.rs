//! Runs the backlog, the reactor and the events.

pub mod backlog;

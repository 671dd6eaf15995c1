//! Runs a plan: requisites, guards, retries and test mode. This crate knows no state by name.

mod state;

pub use state::{Intent, Library, Outcome, Report, State, Turn, Verdict};

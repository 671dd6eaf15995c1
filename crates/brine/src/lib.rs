//! The command line and the outputters.

pub mod cli;
pub mod output;
pub mod program;

//! The command line and the outputters.

pub mod output;

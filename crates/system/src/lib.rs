//! Touches a machine's files, processes and accounts. This crate knows nothing of Salt's modules or of SSH.
//!
//! It is linked into a static runner, so nothing may call the C library's name service: users and groups come from
//! [`accounts`].

pub mod accounts;
pub mod fs;
pub mod process;

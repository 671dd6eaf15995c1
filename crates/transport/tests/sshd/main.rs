//! The transport against a real sshd on loopback.

#![allow(clippy::unwrap_used)]

mod algorithms;
mod commands;
mod host_keys;
mod keywords;
mod login;
mod routes;
mod server;
mod system_ssh;

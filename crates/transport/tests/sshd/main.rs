//! The transport against a real sshd on loopback.

#![allow(clippy::unwrap_used)]

mod commands;
mod host_keys;
mod login;
mod routes;
mod server;

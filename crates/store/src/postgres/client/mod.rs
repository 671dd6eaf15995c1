//! A PostgreSQL client that connects as libpq does. `postgres-protocol` encodes its messages and does its SCRAM.
//!
//! It prepares no named statement and sends no start-up parameter of its own, so a connection pooler can carry it.

mod authentication;
mod connection;
mod failure;
mod login;
mod primary;
mod statement;

pub use self::connection::Connection;
pub use self::failure::{Failure, Trouble, no_answer};
pub use self::primary::Connector;
pub use self::statement::{Row, Statement};

//! Where the database is. Nothing that is printed from here holds the password.

use std::fmt;
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

/// The client passes over any other in silence.
const PARAMETERS: &[&str] = &[
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// A `postgres://` URL, completed from the `PG*` variables and `~/.pgpass`.
#[derive(Clone)]
pub struct Address(pub(super) PgConnectOptions);

impl FromStr for Address {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        let Some(rest) = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://")) else {
            return Err("expected a URL such as postgres://USER@HOST/DATABASE".into());
        };
        // Otherwise a piece of a password would be taken for a port or a database, and be shown as one.
        let after_host = rest.find(['/', '?']).map_or("", |end| &rest[end..]);
        if after_host.contains('@') || rest.contains('#') {
            return Err("in a name or a password, write '/' as %2F, '?' as %3F, '#' as %23 and '@' as %40".into());
        }
        if rest.strip_suffix(after_host).is_some_and(|authority| authority.ends_with('@')) {
            return Err("without a host, write the user as a parameter: postgres:///DATABASE?user=USER".into());
        }
        let query = rest.split_once('?').map_or("", |(_, query)| query);
        let is_known = |pair: &str| pair.split_once('=').is_some_and(|(name, _)| PARAMETERS.contains(&name));
        if let Some(position) = query.split_terminator('&').position(|pair| !is_known(pair)) {
            return Err(format!("parameter {} of the URL is none of {}", position + 1, PARAMETERS.join(", ")));
        }
        // The client would fall back to a mode that checks nothing.
        if let Some(mode) = std::env::var("PGSSLMODE").ok().filter(|mode| mode.parse::<PgSslMode>().is_err()) {
            return Err(format!("PGSSLMODE is {mode:?}, and not disable, prefer, require, verify-ca or verify-full"));
        }
        let options: PgConnectOptions = url.parse().map_err(|error| match error {
            sqlx::Error::Configuration(cause) => format!("the URL is malformed: {cause}"),
            other => format!("the URL is malformed: {other}"),
        })?;
        let name = options.get_application_name().unwrap_or("brine").to_owned();
        Ok(Self(options.application_name(&name).disable_statement_logging()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (user, port) = (self.0.get_username(), self.0.get_port());
        let host = self.0.get_socket().map_or(self.0.get_host().into(), |folder| folder.to_string_lossy());
        write!(out, "postgres://{user}@{host}:{port}/{}", self.0.get_database().unwrap_or(user))
    }
}

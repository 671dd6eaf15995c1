//! Sorts failures into those that may pass and those that will not.

use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

/// These SQLSTATEs are a broken connection, a rollback, no resources, a shutdown or start-up, and a standby.
const PASSING: [&str; 5] = ["08", "40", "53", "57", "25006"];

#[derive(Clone, Debug)]
pub enum Trouble {
    /// Trying again may help.
    Away(String),
    Refused(String),
}

pub fn no_answer() -> Trouble {
    Trouble::Away("it does not answer".into())
}

/// Says why one exchange with a server failed.
#[derive(Debug)]
pub enum Failure {
    Server {
        code: String,
        message: String,
    },
    Network(io::Error),
    Tls(String),
    /// brine itself will not go on.
    Client(String),
}

impl Failure {
    pub fn of_server(body: &ErrorResponseBody) -> Self {
        let field = |kind| {
            let found = body.fields().find(|field| Ok(field.type_() == kind)).ok().flatten();
            found.map(|field| String::from_utf8_lossy(field.value_bytes()).replace(char::is_control, " "))
        };
        Self::Server { code: field(b'C').unwrap_or_default(), message: field(b'M').unwrap_or_default() }
    }

    pub fn unexpected() -> Self {
        Self::Client("it does not speak PostgreSQL's protocol".into())
    }

    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Server { code, .. } if code == wanted)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        brine_tls::explain(&error).map_or(Self::Network(error), |cause| Self::Tls(cause.to_string()))
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Server { code, message } if PASSING.iter().any(|class| code.starts_with(class)) => {
                Self::Away(message)
            }
            Failure::Network(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Away("the connection was closed".into())
            }
            Failure::Network(cause) => Self::Away(cause.to_string()),
            Failure::Server { message, .. } | Failure::Tls(message) | Failure::Client(message) => {
                Self::Refused(message)
            }
        }
    }
}

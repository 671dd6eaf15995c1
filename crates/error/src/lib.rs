//! The error that every crate uses. Its message is for the user, and its [`Kind`] is for code that has to branch.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Says what went wrong, where a caller acts on that. Add a variant in place of testing a message's wording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Other,
    /// A template calls for a host or a program, and `brine check` has neither.
    NeedsMachine,
    /// A state or a function does not exist, or its name has a slip.
    UnknownName,
    /// brine has no such state or function, but Salt or the tree's own Python might.
    NeedsPython,
    /// A template imports, includes or extends a file that is not there.
    MissingTemplate,
    UndefinedVariable,
    /// A template reads a key that a mapping lacks.
    MissingKey,
    /// A YAML mapping has the same key twice.
    DuplicateKey,
    /// A guard's command could not start, as when its folder or its user is missing.
    GuardNotStarted,
    /// The job was told to end.
    Interrupted,
}

/// Says why a function, a state or a store could not do its work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Error {
    kind: Kind,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: Kind::Other, message: message.into() }
    }

    /// Says what was being done: `Error::during("cannot read /etc/a", cause)`. To keep a kind, use [`Self::within`].
    pub fn during(action: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(format!("{action}: {cause}"))
    }

    /// Puts what was being done before the message, and keeps the kind.
    #[must_use]
    pub fn within(self, action: impl fmt::Display) -> Self {
        Self::during(action, &self).with_kind(self.kind)
    }

    #[must_use]
    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error as frames and job records hold it. One without a kind is plain text.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    WithKind(Kind, String),
}

impl From<Stored> for Error {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(message) => Self::new(message),
            Stored::WithKind(kind, message) => Self { kind, message },
        }
    }
}

impl From<Error> for Stored {
    fn from(Error { kind, message }: Error) -> Self {
        if kind == Kind::Other { Self::Text(message) } else { Self::WithKind(kind, message) }
    }
}

/// Returns early with a formatted [`Error`].
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format!($($message)*)))
    };
}

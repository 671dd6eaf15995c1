use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a function or a state could not do its work, in words for the user. It crosses the wire as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
#[expect(clippy::box_collection, reason = "an error of one word makes every `?` shorter, and so the thin")]
pub struct Error(Box<String>);

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(message.into()))
    }

    #[cold]
    pub fn formatted(message: fmt::Arguments<'_>) -> Self {
        Self::new(fmt::format(message))
    }

    /// Says what was being done: `Error::during("cannot read /etc/a", cause)`.
    pub fn during(action: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::formatted(format_args!("{action}: {cause}"))
    }
}

impl From<brine_jinja::Error> for Error {
    fn from(error: brine_jinja::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Error> for brine_jinja::Error {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

/// Returns early with a formatted [`Error`].
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::Error::formatted(format_args!($($message)*)))
    };
}

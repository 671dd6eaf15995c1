use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a function or a state could not do its work, in words for the user. It crosses the wire as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Says what was being done: `Error::during("cannot read /etc/a", cause)`.
    pub fn during(action: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self(format!("{action}: {cause}"))
    }
}

impl From<brine_jinja::Error> for Error {
    fn from(error: brine_jinja::Error) -> Self {
        Self(error.to_string())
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
        return Err($crate::Error::new(format!($($message)*)))
    };
}

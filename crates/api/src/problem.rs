//! Why a request was not carried out.

use std::fmt::Display;

use axum::http::StatusCode;

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub cause: String,
}

impl Problem {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub fn bad(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    /// As in Salt, a missing permission gets the same status as a missing login.
    pub fn denied(cause: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, cause)
    }

    pub fn not_found(cause: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn too_often(cause: impl Display) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, cause)
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    /// For a failure whose cause is for the log, and not for someone who has yet to log in.
    pub fn hidden(what: &str, cause: impl Display) -> Self {
        tracing::error!("{what}: {cause}");
        Self::unavailable(format_args!("{what}; the daemon's log says why"))
    }
}

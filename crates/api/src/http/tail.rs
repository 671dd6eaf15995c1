//! Extracts the variable part of a path.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;

use crate::problem::Problem;

/// What stands in the path for a route's one parameter, if it has one.
pub struct Tail(pub Option<String>);

impl FromRequestParts<()> for Tail {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self, Problem> {
        let path = Option::<Path<String>>::from_request_parts(parts, &()).await.map_err(Problem::bad)?;
        match path {
            Some(Path(text)) if text.contains(char::is_control) => {
                Err(Problem::bad("the path holds a control character"))
            }
            path => Ok(Self(path.map(|path| path.0))),
        }
    }
}

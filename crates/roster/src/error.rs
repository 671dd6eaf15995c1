use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A problem and where it is. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Error {
    pub place: Place,
    pub problem: String,
}

/// A file or a config key, and the line if it has one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    source: Arc<str>,
    line: Option<usize>,
}

impl Place {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub(crate) fn named(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }

    pub(crate) fn file(path: &Path) -> Self {
        Self::named(&path.to_string_lossy())
    }

    pub(crate) fn at(&self, line: impl Into<Option<usize>>) -> Self {
        Self { source: self.source.clone(), line: line.into() }
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error { place: self.clone(), problem: problem.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}

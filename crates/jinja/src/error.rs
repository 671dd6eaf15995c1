use std::fmt::{self, Display};

use brine_error::Kind;

use crate::Template;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a template could not be parsed or rendered, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Fault>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fault {
    message: String,
    kind: Kind,
    subject: Option<String>,
    frames: Vec<Frame>,
    /// How the next place to be recorded led here; `None` while the current template's place is already known.
    awaited: Option<&'static str>,
}

/// One place in the chain of imports and macro calls that led to an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// `at` for the fault itself; then `called from`, `imported from` and the like.
    pub relation: &'static str,
    pub template: String,
    /// Counted from 1.
    pub line: usize,
    /// That line of the source, shortened if it is long.
    pub excerpt: String,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Fault {
            message: message.to_string(),
            kind: Kind::Other,
            subject: None,
            frames: Vec::new(),
            awaited: Some("at"),
        }))
    }

    /// Gives the error a kind, and the name of the variable, key or file that it is about.
    pub(crate) fn about(mut self, kind: Kind, subject: impl Display) -> Self {
        (self.0.kind, self.0.subject) = (kind, Some(subject.to_string()));
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// Returns the name of the variable, key or file that is missing.
    pub fn subject(&self) -> Option<&str> {
        self.0.subject.as_deref()
    }

    /// The cause alone, with any suggestion.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place of the fault, then the places that led to it.
    pub fn frames(&self) -> &[Frame] {
        &self.0.frames
    }

    /// Records the place, unless a more exact one in the same template is known.
    pub(crate) fn at(self, template: &Template, line: u32) -> Self {
        self.at_source(template.name(), template.source(), line)
    }

    pub(crate) fn at_source(mut self, name: &str, source: &str, line: u32) -> Self {
        if let Some(relation) = self.0.awaited.take() {
            let line = line as usize;
            let excerpt = excerpt(source, line);
            self.0.frames.push(Frame { relation, template: name.to_owned(), line, excerpt });
        }
        self
    }

    /// Marks that the error leaves a macro or a file, so that the place that led there is recorded too.
    pub(crate) fn reached_by(mut self, relation: &'static str) -> Self {
        self.0.awaited.get_or_insert(relation);
        self
    }

    /// Says which filter or method failed.
    pub(crate) fn within(mut self, subject: impl Display) -> Self {
        if self.0.frames.is_empty() {
            self.0.message = format!("{subject}: {}", self.0.message);
        }
        self
    }
}

/// Line `line` of `text`, fit for a message.
pub(crate) fn excerpt(text: &str, line: usize) -> String {
    const WIDTH: usize = 160;
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
    let visible = line.chars().map(|c| if c.is_control() { ' ' } else { c });
    visible.take(WIDTH).chain(line.chars().nth(WIDTH).map(|_| '…')).collect()
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Runaway recursion leaves hundreds of frames, of which only the two ends tell anything.
        const SHOWN_AT_EACH_END: usize = 4;
        let frames = self.frames();
        let hidden = SHOWN_AT_EACH_END..frames.len().saturating_sub(SHOWN_AT_EACH_END);
        out.write_str(self.message())?;
        for (index, Frame { relation, template, line, excerpt }) in frames.iter().enumerate() {
            if !hidden.contains(&index) {
                write!(out, "\n  {relation} {template}:{line}: {excerpt}")?;
            } else if index == hidden.start {
                write!(out, "\n  ({} more)", hidden.len())?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format_args!($($message)*)))
    };
}
pub(crate) use bail;

impl From<Error> for brine_error::Error {
    fn from(error: Error) -> Self {
        Self::new(error.to_string()).with_kind(error.kind())
    }
}

impl From<brine_error::Error> for Error {
    fn from(error: brine_error::Error) -> Self {
        let mut converted = Self::new(&error);
        converted.0.kind = error.kind();
        converted
    }
}

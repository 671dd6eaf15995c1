use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::limits;

/// What the allocator and the reference counts add to each string.
const OVERHEAD: usize = 32;

/// An immutable string that is cheap to clone, and counts towards the memory limit while it lives.
#[derive(Clone)]
pub struct Text {
    content: Arc<str>,
    markup: bool,
}

impl Text {
    /// Whether this is Jinja's `Markup`, which is never escaped again.
    pub(crate) fn is_markup(&self) -> bool {
        self.markup
    }

    pub(crate) fn with_markup(mut self, markup: bool) -> Self {
        self.markup = markup;
        self
    }

    /// This text, made safe for HTML.
    pub(crate) fn escaped(&self) -> crate::Result<Self> {
        if self.markup {
            return Ok(self.clone());
        }
        let mut out = String::with_capacity(self.len());
        for c in self.chars() {
            match c {
                '&' => out.push_str("&amp;"),
                '<' => out.push_str("&lt;"),
                '>' => out.push_str("&gt;"),
                '\'' => out.push_str("&#39;"),
                '"' => out.push_str("&#34;"),
                _ => out.push(c),
            }
            limits::check_text(out.len())?;
        }
        Ok(Self::from(out).with_markup(true))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        limits::charge(text.len() + OVERHEAD);
        Self { content: text.into(), markup: false }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        if Arc::strong_count(&self.content) == 1 {
            limits::release(self.len() + OVERHEAD);
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.content
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.content.fmt(out)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.content.fmt(out)
    }
}

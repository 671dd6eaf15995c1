//! `file.replace`, as a state and as a function.

use brine_functions::{Result, fail};

use super::terminated;
use crate::shared::pattern::{Pattern, PatternFlags, escape};

/// Where text goes if there is nothing for it to replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Nowhere,
    Start,
    End,
}

impl Fallback {
    pub fn new(append_if_not_found: bool, prepend_if_not_found: bool) -> Result<Self> {
        Ok(match (append_if_not_found, prepend_if_not_found) {
            (true, true) => fail!("only one of append_if_not_found and prepend_if_not_found can be set"),
            (true, false) => Self::End,
            (false, true) => Self::Start,
            (false, false) => Self::Nowhere,
        })
    }
}

pub struct Substitution {
    pub pattern: String,
    pub flags: PatternFlags,
    pub replacement: String,
    /// Whether backslashes in the replacement mean only themselves.
    pub is_literal: bool,
    /// Zero for every match.
    pub count: usize,
    pub fallback: Fallback,
    /// By default the replacement.
    pub fallback_text: Option<String>,
}

impl Substitution {
    pub fn apply(&self, text: &str) -> Result<String> {
        let replacement =
            if self.is_literal { self.replacement.replace('\\', r"\\") } else { self.replacement.clone() };
        let (new, count) = Pattern::new(&self.pattern, self.flags)?.substitute(text, &replacement, self.count)?;
        let addition = self.fallback_text.as_ref().unwrap_or(&self.replacement);
        if count > 0 || self.fallback == Fallback::Nowhere {
            return Ok(new);
        }
        // Looked for line by line whatever the flags, or it would be added on every run.
        let is_there =
            Pattern::new(&format!("^{}\r?$", escape(addition)), self.flags.or_multiline(true))?.is_in(text)?;
        Ok(match self.fallback {
            _ if is_there => new,
            Fallback::Start => format!("{addition}\n{new}"),
            _ => format!("{}{addition}\n", terminated(&new)),
        })
    }
}

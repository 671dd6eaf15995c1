//! Patterns in arguments: Python's regular expressions, and globs.

use std::path::{Path, PathBuf};

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Error, Result, fail};
use brine_jinja::regex::{Flags, Regex, Replacement};
use brine_value::{Value, glob};

pub use brine_jinja::regex::escape;

fn fault(cause: brine_jinja::Error) -> Error {
    Error::new(cause.to_string())
}

/// Python's `re` flags: a number, a name, or a list of names.
#[derive(Clone, Copy, Debug, Default)]
pub struct PatternFlags(Flags);

impl PatternFlags {
    pub fn multiline() -> Self {
        Self::default().or_multiline(true)
    }

    #[must_use]
    pub fn or_multiline(self, multiline: bool) -> Self {
        Self(Flags { multiline: multiline || self.0.multiline, ..self.0 })
    }
}

impl FromArgument for PatternFlags {
    fn from_argument(value: Value) -> Result<Self> {
        let mut bits = 0;
        for flag in OneOrMany::<Value>::from_argument(value)?.0 {
            bits |= match (flag.as_int(), flag.to_string().to_uppercase().as_str()) {
                (Some(number), _) => number,
                (_, "I" | "IGNORECASE") => 2,
                (_, "M" | "MULTILINE") => 8,
                (_, "S" | "DOTALL") => 16,
                (_, "U" | "UNICODE") => 32,
                (_, "X" | "VERBOSE") => 64,
                (_, "A" | "ASCII") => 256,
                _ => fail!("'{flag}' is not a flag for regular expressions"),
            };
        }
        let [ignorecase, multiline, dotall, verbose, ascii] = [2, 8, 16, 64, 256].map(|bit| bits & bit != 0);
        Ok(Self(Flags { ignorecase, multiline, dotall, verbose, ascii }))
    }
}

#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl FromArgument for Pattern {
    fn from_argument(value: Value) -> Result<Self> {
        Self::new(&String::from_argument(value)?, PatternFlags::default())
    }
}

impl Pattern {
    pub fn new(pattern: &str, flags: PatternFlags) -> Result<Self> {
        Regex::new(pattern, flags.0).map(Self).map_err(fault)
    }

    /// Python's `re.search`.
    pub fn is_in(&self, text: &str) -> Result<bool> {
        Ok(self.0.search(text).map_err(fault)?.is_some())
    }

    /// Python's `re.match`.
    pub fn starts(&self, text: &str) -> Result<bool> {
        Ok(self.0.match_start(text).map_err(fault)?.is_some())
    }

    /// Python's `re.subn`.
    pub fn substitute(&self, text: &str, replacement: &str, count: usize) -> Result<(String, usize)> {
        self.0.substitute(text, &Replacement::parse(replacement, &self.0).map_err(fault)?, count).map_err(fault)
    }
}

/// `include_pat` or `exclude_pat`: globs, and regular expressions after `E@`.
#[derive(Clone, Debug, Default)]
pub struct PathPatterns {
    globs: Vec<String>,
    expressions: Vec<Pattern>,
}

impl FromArgument for PathPatterns {
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        let mut patterns = Self::default();
        for pattern in OneOrMany::<String>::from_argument(value)?.0.into_iter().filter(|text| !text.is_empty()) {
            match pattern.strip_prefix("E@") {
                Some(expression) => patterns.expressions.push(Pattern::from_argument(expression.into())?),
                None => patterns.globs.push(pattern),
            }
        }
        Ok(patterns)
    }
}

impl PathPatterns {
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.expressions.is_empty()
    }

    pub fn any_matches(&self, path: &str) -> Result<bool> {
        let is_globbed = self.globs.iter().any(|pattern| glob::matches(pattern, path));
        self.expressions.iter().try_fold(is_globbed, |found, pattern| Ok(found || pattern.is_in(path)?))
    }
}

/// Returns the paths that exist and match, in order, as a shell would expand the pattern.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut text = pattern.to_string_lossy().trim_end_matches('/').to_owned();
    // To the crate, two stars would mean any depth.
    while text.contains("**") {
        text = text.replace("**", "*");
    }
    let Some(Ok(found)) = glob::is_pattern(&text).then(|| ::glob::glob(&text)) else {
        return pattern.symlink_metadata().map(|_| pattern.to_owned()).into_iter().collect();
    };
    // The crate's own option for hidden files also hides them from `.*`.
    let is_shown = |(part, name): (&str, &str)| {
        !glob::is_pattern(part) || !name.starts_with('.') || (part.starts_with('.') && name != "." && name != "..")
    };
    let parts = || text.rsplit('/').filter(|part| !part.is_empty());
    found.flatten().filter(|path| parts().zip(path.to_string_lossy().rsplit('/')).all(is_shown)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn a_pattern_expands_as_in_a_shell() {
        let scratch = Scratch::new("mkdir -p d/e .h; touch a.txt .b.txt d/e/c.txt .h/x '[odd'; ln -s nowhere broken");
        let found = |pattern: &str| {
            let paths = expand(scratch.expand(pattern).as_ref());
            paths
                .iter()
                .map(|path| path.strip_prefix(scratch.expand("@")).unwrap().to_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let patterns = ["@/*.txt", "@/.*", "@/**/*", "@/b?oken", "@/[odd", "@/.h/*", "@/none"];
        assert_eq!(patterns.map(found), ["a.txt", ".b.txt .h", "d/e", "broken", "[odd", ".h/x", ""]);
    }
}

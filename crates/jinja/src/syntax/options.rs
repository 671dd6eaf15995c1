use brine_value::{Map, Value};

use crate::error::bail;
use crate::{Error, Result};

/// The options of Jinja's environment that change how a file is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub(super) block: Delimiters,
    pub(super) variable: Delimiters,
    pub(super) comment: Delimiters,
    pub(super) line_statement_prefix: Option<String>,
    pub(super) line_comment_prefix: Option<String>,
    pub(super) trim_blocks: bool,
    pub(super) lstrip_blocks: bool,
    pub(super) keep_trailing_newline: bool,
    pub(super) newline_sequence: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Delimiters {
    pub start: String,
    pub end: String,
}

impl Default for Syntax {
    fn default() -> Self {
        let delimiters = |start: &str, end: &str| Delimiters { start: start.into(), end: end.into() };
        Self {
            block: delimiters("{%", "%}"),
            variable: delimiters("{{", "}}"),
            comment: delimiters("{#", "#}"),
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline_sequence: "\n".into(),
        }
    }
}

impl Syntax {
    /// Reads Salt's config: `jinja_sls_env` for an SLS file and `jinja_env` for any other, then the older
    /// `jinja_trim_blocks` and `jinja_lstrip_blocks`.
    pub fn from_opts(opts: &Map, for_sls: bool) -> Result<Self> {
        let section = if for_sls { "jinja_sls_env" } else { "jinja_env" };
        let mut syntax = match opts.get(section) {
            Some(Value::Map(options)) => Self::default().with_options(options).map_err(|e| e.within(section))?,
            _ => Self::default(),
        };
        syntax.trim_blocks |= opts.get("jinja_trim_blocks").is_some_and(Value::is_truthy);
        syntax.lstrip_blocks |= opts.get("jinja_lstrip_blocks").is_some_and(Value::is_truthy);
        Ok(syntax)
    }

    /// Applies options by their names in Jinja. Like Salt, it passes over other names.
    pub fn with_options(mut self, options: &Map) -> Result<Self> {
        for (name, value) in options {
            let name = name.to_string().to_lowercase();
            let text = || match value.as_str() {
                Some(text) if !text.is_empty() => Ok(text.to_owned()),
                _ => Err(Error::new(format_args!("'{name}' must be a string that is not empty"))),
            };
            let prefix = || value.is_truthy().then(text).transpose();
            match name.as_str() {
                "block_start_string" => self.block.start = text()?,
                "block_end_string" => self.block.end = text()?,
                "variable_start_string" => self.variable.start = text()?,
                "variable_end_string" => self.variable.end = text()?,
                "comment_start_string" => self.comment.start = text()?,
                "comment_end_string" => self.comment.end = text()?,
                "line_statement_prefix" => self.line_statement_prefix = prefix()?,
                "line_comment_prefix" => self.line_comment_prefix = prefix()?,
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                "newline_sequence" => self.newline_sequence = text()?,
                _ => {}
            }
        }
        if !["\n", "\r\n", "\r"].contains(&self.newline_sequence.as_str()) {
            bail!(r#"'newline_sequence' must be "\n", "\r\n" or "\r", in double quotes"#);
        }
        let [block, variable, comment] = [&self.block.start, &self.variable.start, &self.comment.start];
        if block == variable || variable == comment || block == comment {
            bail!("blocks, variables and comments must start with different strings");
        }
        Ok(self)
    }
}

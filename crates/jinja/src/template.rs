use brine_value::{Value, json};

use crate::syntax::{self, Document};
use crate::{Error, Result, Syntax};

/// A parsed file. It is `Send` and `Sync`, so one `Arc` serves every host.
#[derive(Debug)]
pub struct Template {
    name: String,
    source: String,
    syntax: Syntax,
    pub(crate) document: Document,
}

impl Template {
    /// Parses a file that is imported. `name` is its path in the tree.
    pub fn parse(name: &str, source: &str, syntax: &Syntax) -> Result<Self> {
        Self::build(name, source, syntax.clone(), None)
    }

    /// Parses the file that a rendering starts from, where a `#jinja2: {...}` line at the top overrides `syntax`.
    pub fn parse_main(name: &str, source: &str, syntax: &Syntax) -> Result<Self> {
        let line = 1 + u32::from(source.starts_with("#!") && !source.starts_with("#!/"));
        let header = source.lines().nth(line as usize - 1).and_then(|text| text.strip_prefix("#jinja2:"));
        let Some(Ok(Value::Map(options))) = header.map(json::load) else {
            return Self::parse(name, source, syntax);
        };
        let syntax = syntax.clone().with_options(&options).map_err(|error| error.at_source(name, source, line))?;
        Self::build(name, source, syntax, Some(line))
    }

    fn build(name: &str, source: &str, syntax: Syntax, header_line: Option<u32>) -> Result<Self> {
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let document = syntax::parse(&source, &syntax, header_line)
            .map_err(|fault| Error::new(fault.message).at_source(name, &source, fault.line))?;
        Ok(Self { name: name.to_owned(), source, syntax, document })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The source, with every line ending turned into `\n`.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The options that this template was parsed with, which also hold for what it imports.
    pub fn syntax(&self) -> &Syntax {
        &self.syntax
    }

    /// The paths in the tree that this template imports, includes or extends by a literal name.
    pub fn imports(&self) -> impl Iterator<Item = String> {
        self.document.imports.iter().filter_map(|name| resolve(directory(&self.name), name))
    }
}

pub(crate) fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub(crate) fn is_relative(name: &str) -> bool {
    matches!(name.split('/').next(), Some("." | ".."))
}

/// The path in the tree that `name` stands for when imported from `directory`; `None` if it leaves the tree.
pub(crate) fn resolve(directory: &str, name: &str) -> Option<String> {
    let base = if is_relative(name) { directory } else { "" };
    let mut parts = Vec::new();
    for part in base.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

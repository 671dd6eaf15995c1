//! Turning a tree's files into data and text.

mod document;
mod encoding;
mod gpg;
mod pipeline;

use std::collections::BTreeSet;
use std::sync::Arc;

use brine_value::yaml::Lines;
use brine_value::{Map, Value, json, yaml};

pub use document::{Document, Origin, Origins};
pub use encoding::decode;
pub use gpg::{Keyring, decrypt};

use self::document::LineOrigins;
use self::pipeline::Stage;
use crate::{Context, Fault, Files, Place, TreePath};

/// Parsed templates. Share one among the contexts of all hosts, and each file is parsed once.
#[derive(Default)]
pub struct TemplateCache {}

/// What to render.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    File(&'a TreePath),
    /// Content from elsewhere, with the name that messages give it. It imports from the context's environment.
    Inline {
        name: &'a str,
        content: &'a [u8],
    },
}

/// Renders files for one host, on one thread. Keep it for all the files of a compilation: they share one live copy
/// of the grains and the pillar, as they do in Salt.
pub struct Renderer {
    context: Context,
    tree: Arc<dyn Files>,
}

impl Renderer {
    pub fn new(context: &Context) -> Self {
        Self::for_tree(context, context.files.clone())
    }

    /// Takes files and their imports from `tree`, as for pillar. Functions such as `cp.*` still see the context's.
    pub fn for_tree(context: &Context, tree: Arc<dyn Files>) -> Self {
        Self { context: context.clone(), tree }
    }

    /// Passes a data file through the renderers that its first line names. `sls` is its dotted name, and empty for a
    /// top file or a roster. `variables` are added to the template's, as a pillar include's `defaults` are.
    pub fn data(&self, input: Input<'_>, _sls: &str, _variables: &Map) -> Result<Document, Fault> {
        let (name, content) = self.read(input)?;
        let source = encoding::decode(&name, &content)?;
        let default = self.context.opts.get("renderer").and_then(Value::as_str).unwrap_or(pipeline::DEFAULT);
        let stages = pipeline::parse(pipeline::shebang(&source.text).unwrap_or(default))
            .map_err(|error| Fault::from(error).at(Place::new(source.clone(), 1)))?;
        let (mut value, mut lines) = (Value::from(&source.text), Lines::default());
        let text = LineOrigins { source, rendered: Vec::new() };
        for stage in stages {
            let input = value.as_str().unwrap_or_default();
            let fault = |problem, line| text.place(line).fault(problem).with_rendered(input, line);
            match stage {
                Stage::Jinja if ["{{", "{%", "{#"].iter().any(|mark| input.contains(mark)) => {
                    return Err(text.place(0).fault("the renderer 'jinja' is not available yet"));
                }
                Stage::Jinja => {}
                Stage::Yaml => (value, lines) = yaml::load_with_lines(input).map_err(|e| fault(e.problem, e.line))?,
                Stage::Json => value = json::load(input).map_err(|e| fault(e.problem, e.line))?,
                Stage::Gpg => gpg::decrypt_all(self.context.keyring.as_deref(), &mut value, &lines, &text)?,
            }
        }
        let value = if value.is_truthy() { value } else { Map::new().into() };
        Ok(Document { value, origins: Origins { lines, text } })
    }

    /// Renders a file template with Jinja. `variables` are the state's `defaults` and `context`, merged, and its own
    /// `name`, `source` and the like. A binary file comes back as it is.
    pub fn template(&self, input: Input<'_>, _variables: &Map) -> Result<Vec<u8>, Fault> {
        Err(Place::named(self.read(input)?.0).fault("the renderer 'jinja' is not available yet"))
    }

    /// The files that a template imports, includes or extends by a literal name, at any depth. A file that is missing
    /// or broken adds nothing: it fails when it is rendered.
    pub fn imports(&self, _input: Input<'_>) -> BTreeSet<TreePath> {
        BTreeSet::new()
    }

    fn read(&self, input: Input<'_>) -> Result<(String, Arc<[u8]>), Fault> {
        match input {
            Input::Inline { name, content } => Ok((name.to_owned(), content.into())),
            Input::File(file) => {
                let content = self.tree.read(file)?.ok_or_else(|| Fault::new(format!("{file} was not found")))?;
                Ok((self.tree.display_name(file), content))
            }
        }
    }
}

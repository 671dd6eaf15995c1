use std::rc::Rc;

use super::Renderer;
use super::blocks::{BlockReference, Inheritance};
use super::imports::Module;
use super::loops::Loop;
use super::macros::Closure;
use crate::error::bail;
use crate::{Args, Object, Result, Text};

/// An object that holds on to a part of a running template.
pub struct Runtime(pub(super) Part);

pub(super) enum Part {
    Macro(Closure),
    Module(Module),
    Loop(Loop),
    /// The variable `self`.
    Blocks(Rc<Inheritance>),
    Block(BlockReference),
}

impl From<Part> for Object {
    fn from(part: Part) -> Self {
        Self::Runtime(Rc::new(Runtime(part)))
    }
}

impl Runtime {
    pub(crate) fn kind(&self) -> &'static str {
        match self.0 {
            Part::Macro(_) => "a macro",
            Part::Module(_) => "an imported template",
            Part::Loop(_) => "the loop",
            Part::Blocks(_) => "the template",
            Part::Block(_) => "a block",
        }
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<Object> {
        match &self.0 {
            Part::Macro(closure) => closure.attribute(name),
            Part::Module(module) => module.scope.export(name),
            Part::Loop(state) => state.attribute(name),
            Part::Blocks(inheritance) => inheritance.reference(name),
            Part::Block(block) => (name == "super").then(|| block.overridden()),
        }
    }

    pub(crate) fn attribute_names(&self) -> Vec<String> {
        match &self.0 {
            Part::Module(module) => module.scope.exported_names(),
            Part::Loop(_) => Loop::ATTRIBUTES.split(' ').map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }

    /// What an imported template printed.
    pub(crate) fn module_text(&self) -> Option<&Text> {
        if let Part::Module(module) = &self.0 { Some(&module.text) } else { None }
    }

    pub(crate) fn to_text(&self) -> Text {
        self.module_text().cloned().unwrap_or_else(|| format!("<{}>", self.kind()).into())
    }

    pub(crate) fn is_callable(&self) -> bool {
        matches!(self.0, Part::Macro(_) | Part::Loop(_) | Part::Block(_))
    }
}

impl Renderer<'_> {
    pub(super) fn call(&mut self, callee: &Object, args: Args) -> Result<Object> {
        let printed = match callee.defined()? {
            Object::Native(native) => return native.call(args),
            Object::Runtime(runtime) => match &runtime.0 {
                Part::Macro(closure) => self.call_macro(closure, args),
                Part::Loop(state) => self.call_loop(state, args),
                Part::Block(block) => args.none().and_then(|()| self.call_block(block)),
                Part::Module(_) | Part::Blocks(_) => bail!("{} cannot be called", callee.kind()),
            },
            _ => bail!("{} cannot be called", callee.kind()),
        };
        printed.map(Object::Str).map_err(|error| error.reached_by("called from"))
    }
}

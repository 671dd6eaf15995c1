//! Rendering what a state's `template` argument applies to.

use std::sync::Arc;

use brine_functions::render::{Input, PYTHON_ENGINES, Renderer};
use brine_functions::{Args, Context, Error, Function, Machine, Registry, Result, Return, fail};
use brine_value::Map;

use crate::shared::http::redact;
use crate::shared::source::{Location, Source};

/// A request to render, and the variables for it.
#[derive(Clone, Debug)]
pub struct Template {
    /// `None` stands for Jinja.
    python_engine: Option<&'static str>,
    variables: Map,
}

impl Template {
    /// `None` if no engine is named. Each of `layers` overrides those before it.
    pub fn new(engine: Option<&str>, layers: impl IntoIterator<Item = Map>) -> Result<Option<Self>> {
        let python_engine = PYTHON_ENGINES.into_iter().find(|known| engine == Some(known));
        match engine {
            None | Some("" | "False") => Ok(None),
            Some(other) if other != "jinja" && python_engine.is_none() => {
                fail!("there is no template engine '{other}', only jinja, {}", PYTHON_ENGINES.join(", "))
            }
            Some(_) => Ok(Some(Self { python_engine, variables: layers.into_iter().flatten().collect() })),
        }
    }

    /// With further variables, which give way to those that it has.
    #[must_use]
    pub fn with_defaults(&self, defaults: Map) -> Self {
        Self { variables: defaults.into_iter().chain(self.variables.clone()).collect(), ..*self }
    }

    pub fn render(&self, context: &Context, source: &Source) -> Result<Vec<u8>> {
        match &source.location {
            Location::Tree(place, ..) => self.render_input(context, Input::File(place)),
            _ => self.render_input(
                context,
                Input::Inline { name: &redact(&source.address), content: &source.read(context)? },
            ),
        }
    }

    /// `name` is what a message calls the text.
    pub fn render_text(&self, context: &Context, name: &str, text: &str) -> Result<String> {
        let rendered = self.render_input(context, Input::Inline { name, content: text.as_bytes() })?;
        Ok(String::from_utf8_lossy(&rendered).into_owned())
    }

    fn render_input(&self, context: &Context, input: Input<'_>) -> Result<Vec<u8>> {
        let context = Context { machine: Arc::new(WithoutShell(context.machine.clone())), ..context.clone() };
        let renderer = Renderer::new(&context);
        let rendered = match self.python_engine {
            Some(engine) => renderer.python_template(engine, input, &self.variables),
            None => renderer.template(input, &self.variables),
        };
        rendered.map_err(|fault| Error::new(fault.to_string()))
    }
}

/// In Salt, no shell reads a command that a file template runs, unless it asks for one.
struct WithoutShell(Arc<dyn Machine>);

impl Machine for WithoutShell {
    fn functions(&self) -> &Registry {
        self.0.functions()
    }

    fn system(&self) -> Option<&dyn std::any::Any> {
        self.0.system()
    }

    fn runtime(&self) -> brine_functions::Runtime {
        self.0.runtime()
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        self.0.call(context, function, function.without_shell(args))
    }
}

use std::cell::LazyCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use brine_value::Value;
use foldhash::HashMap;

use crate::render::Renderer;
use crate::{Args, Object, Rendered, Result, Syntax, Template};

/// Supplies the files that templates import, include or extend.
///
/// `import_yaml` and its twins come this way too, since Salt renders those files before it reads them.
pub trait Loader {
    /// The template at `path` in the tree, parsed with `syntax`, or `None` if there is no such file.
    /// A leading `./` or `../` has already been resolved, and no `..` is left.
    fn load(&self, path: &str, syntax: &Syntax) -> Result<Option<Arc<Template>>>;
}

/// The loader of an empty tree.
pub struct NoImports;

impl Loader for NoImports {
    fn load(&self, _: &str, _: &Syntax) -> Result<Option<Arc<Template>>> {
        Ok(None)
    }
}

type Global<'a> = Box<dyn Deref<Target = Object> + 'a>;
type Hook<'a> = Box<dyn Fn(&Object, Args) -> Result<Object> + 'a>;

/// What a template, and every file that it imports, can see.
pub struct Environment<'a> {
    pub(crate) loader: &'a dyn Loader,
    pub(crate) globals: HashMap<String, Global<'a>>,
    pub(crate) filters: HashMap<String, Hook<'a>>,
    /// Salt's `allow_undefined`: an undefined value prints as nothing instead of failing.
    pub allow_undefined: bool,
    pub print_hook: Option<Rc<dyn PrintHook>>,
}

/// Gives what to write in place of the text of each `{{ }}`. A macro's result, whose own `{{ }}` have been through it, is
/// written as it is.
pub trait PrintHook {
    /// Text that `is_captured`, as a macro's is, may yet be compared or parsed by the template.
    fn replace(&self, text: &str, is_captured: bool) -> String;

    /// Sees the whole text of a template that has been rendered.
    fn finish(&self, rendered: &str);
}

impl<'a> Environment<'a> {
    pub fn new(loader: &'a dyn Loader) -> Self {
        Self {
            loader,
            globals: HashMap::default(),
            filters: HashMap::default(),
            allow_undefined: false,
            print_hook: None,
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Object>) {
        let value = value.into();
        self.set_lazy(name, || value);
    }

    /// Sets a variable that is built when first read, so that large data costs nothing where it is not used.
    pub fn set_lazy(&mut self, name: &str, build: impl FnOnce() -> Object + 'a) {
        self.globals.insert(name.to_owned(), Box::new(LazyCell::new(build)));
    }

    /// Adds a filter that needs the outside world, such as `which`.
    pub fn add_filter(&mut self, name: &str, filter: impl Fn(&Object, Args) -> Result<Object> + 'a) {
        self.filters.insert(name.to_owned(), Box::new(filter));
    }

    /// Renders `template`. As in Salt, the text gains a final newline if the source has one.
    pub fn render(&self, template: &Arc<Template>) -> Result<Rendered> {
        Renderer::new(self, template).render()
    }

    /// What `{% from template import name %}` would give, or `None` if the template sets no such name.
    pub fn export(&self, template: &Arc<Template>, name: &str) -> Result<Option<Value>> {
        Renderer::new(self, template).export(name)
    }
}

//! The variable `salt`, through which a template calls functions.

use brine_jinja::{Args, Native, Object, Result};

use super::{Renderer, Role};
use crate::live::to_plain;
use crate::{fail, library};

/// `salt` itself, or one of its modules, such as `salt.cmd`.
pub struct Salt {
    renderer: Renderer,
    /// Empty, or the module's name and a dot.
    prefix: String,
}

impl Salt {
    pub fn new(renderer: &Renderer) -> Self {
        Self { renderer: renderer.clone(), prefix: String::new() }
    }

    fn module(&self, name: &str) -> Option<Object> {
        let prefix = format!("{name}.");
        let context = self.renderer.context();
        let exists = context.functions().any(|function| function.name.starts_with(&prefix)) || context.python_has(name);
        exists.then(|| Object::native(Self { renderer: self.renderer.clone(), prefix }))
    }

    /// `salt.get('a.b', default)`, as on any dict.
    fn getter(&self) -> Object {
        let salt = Self::new(&self.renderer);
        Object::function(move |args| {
            let ([key], [default]) = args.bind(["key"], ["default"])?;
            Ok(key.as_str().and_then(|name| salt.attribute(name)).or(default).unwrap_or_default())
        })
    }
}

impl Native for Salt {
    fn kind(&self) -> &'static str {
        "a set of functions"
    }

    fn attribute(&self, name: &str) -> Option<Object> {
        let name = format!("{}{name}", self.prefix);
        match name.as_str() {
            "get" => Some(self.getter()),
            module if !module.contains('.') => self.module(module),
            name => self.renderer.context().has(name).then(|| function(&self.renderer, name)),
        }
    }

    fn describe_missing(&self, name: &str) -> Option<brine_jinja::Error> {
        let name = format!("{}{name}", self.prefix);
        if !name.contains('.') {
            return Some(self.renderer.context().missing("module", &name, []).into());
        }
        self.renderer.context().function(&name).err().map(Into::into)
    }
}

/// The function of this name as a callable object.
pub fn function(renderer: &Renderer, name: &str) -> Object {
    let (renderer, name) = (renderer.clone(), name.to_owned());
    Object::function(move |args| call(&renderer, &name, args))
}

pub fn call(renderer: &Renderer, name: &str, args: Args) -> Result<Object> {
    let is_replaced = || renderer.context().python_for(name, &crate::Args::default()).is_some();
    let result = match library::live_body(name).filter(|_| !is_replaced()) {
        Some(body) => body(renderer, args),
        None => call_with_copies(renderer, name, &args),
    };
    Ok(result.map_err(|cause| cause.within(name))?)
}

fn call_with_copies(renderer: &Renderer, name: &str, args: &Args) -> crate::Result<Object> {
    let answer = renderer.context().call(name, to_plain(args)?)?;
    // salt-ssh stops at a failed call in a state file, and only there.
    if answer.failed && renderer.role == Role::States {
        let can_ignore = renderer.context().function(name).is_ok_and(|function| function.takes("ignore_retcode"));
        let hint = if can_ignore { "; pass ignore_retcode=True if the command may fail" } else { "" };
        fail!("the call failed and returned {}{hint}", brine_value::repr::repr(&answer.value));
    }
    Ok(answer.value.into())
}

//! Salt runner functions that are written in Python: the tree's `_runners`, those of `runner_dirs`, and Salt's own.

use std::sync::Arc;

use brine_functions::{Args, Context, Error, NameKind, Plugin, Python, Result, Return, Twin};
use brine_site::python::MasterPython;
use brine_value::Value;

/// Calls a Salt runner function by name, or tells whether there is one.
pub trait Runners: Send + Sync + 'static {
    fn exists(&self, name: &str) -> bool;

    fn run(&self, name: &str, args: Args) -> Result<Return>;
}

pub fn call(
    context: Context,
    python: Arc<MasterPython>,
    runners: impl Runners,
    name: &str,
    args: Args,
) -> Result<Return> {
    let context = Context { python: Some(Arc::new(Siblings(runners))), ..context };
    let returned = python.plugin(&context, Plugin::Runner, name, args)?;
    let returned = returned.ok_or_else(|| Error::new(format!("the runner '{name}' is not available")))?;
    let failed = returned.get("failed").is_some_and(Value::is_truthy);
    Ok(Return { value: returned.get("value").cloned().unwrap_or_default(), failed })
}

/// In a Salt runner function, `__salt__` holds the other runner functions.
struct Siblings<R>(R);

impl<R: Runners> Python for Siblings<R> {
    fn takes(&self, _: &Context, _: NameKind, name: &str, _: Twin) -> bool {
        self.0.exists(name)
    }

    fn has(&self, _: &Context, name: &str) -> bool {
        self.0.exists(name)
    }

    fn call(&self, _: &Context, name: &str, args: Args, _: Twin) -> Result<Option<Return>> {
        self.0.run(name, args).map(Some)
    }

    fn plugin(&self, _: &Context, _: Plugin, _: &str, _: Args) -> Result<Option<Value>> {
        Ok(None)
    }

    fn lack_of_salt(&self) -> Option<String> {
        None
    }
}

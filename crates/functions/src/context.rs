use std::sync::Arc;

use brine_value::Map;
use brine_value::suggest::did_you_mean;

use crate::render::{Keyring, TemplateCache};
use crate::{Args, Error, Files, Function, Mine, Registry, Result, Return, SHARED};

/// The machine that a call concerns: this one, or one at the far end of a connection.
pub trait Machine: std::any::Any + Send + Sync {
    /// The functions that need a machine.
    fn functions(&self) -> &Registry;

    /// Runs one of [`Machine::functions`] there.
    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return>;
}

/// All that a function, a template or a state can see. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    /// The host's id in the roster.
    pub id: String,
    pub grains: Arc<Map>,
    pub pillar: Arc<Map>,
    /// The options that trees may read, Jinja's settings among them.
    pub opts: Arc<Map>,
    /// The environment of a `salt://` address that names none.
    pub saltenv: String,
    /// The running state's `runas`: the user for each command that names none of its own.
    pub runas: Option<String>,
    pub files: Arc<dyn Files>,
    pub machine: Arc<dyn Machine>,
    pub templates: Arc<TemplateCache>,
    pub keyring: Option<Arc<dyn Keyring>>,
    pub mine: Option<Arc<dyn Mine>>,
}

impl Context {
    /// A context in the `base` environment, with no grains, pillar or options yet.
    pub fn new(id: impl Into<String>, files: Arc<dyn Files>, machine: Arc<dyn Machine>) -> Self {
        let empty = Arc::<Map>::default;
        Self {
            id: id.into(),
            grains: empty(),
            pillar: empty(),
            opts: empty(),
            saltenv: "base".into(),
            runas: None,
            files,
            machine,
            templates: Arc::default(),
            keyring: None,
            mine: None,
        }
    }

    /// Calls a function by name, here if it needs no machine.
    pub fn call(&self, name: &str, args: Args) -> Result<Return> {
        if let Some(function) = SHARED.find(name) {
            return (function.body)(self, args);
        }
        self.machine.call(self, self.function(name)?, args)
    }

    pub fn functions(&self) -> impl Iterator<Item = &'static Function> {
        SHARED.all().chain(self.machine.functions().all())
    }

    pub fn function(&self, name: &str) -> Result<&'static Function> {
        self.functions().find(|function| function.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, self.functions().map(|function| function.name));
            Error::new(format!("the function '{name}' is not available{hint}"))
        })
    }
}

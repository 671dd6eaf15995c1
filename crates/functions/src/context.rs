use std::sync::Arc;

use brine_value::Map;
use brine_value::suggest::did_you_mean;

use crate::catalogue::Catalogue;
use crate::render::{Keyring, TemplateCache};
use crate::{Args, Error, Files, Function, Mine, Registry, Result, Return, SHARED};

/// The machine that a call concerns: this one, or one at the far end of a connection.
pub trait Machine: std::any::Any + Send + Sync {
    /// The functions that need a machine.
    fn functions(&self) -> &Registry;

    /// Runs one of [`Machine::functions`] there.
    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return>;

    /// Returns the names for `sys.doc` and its like, which only the master has.
    fn catalogue(&self) -> Option<&Catalogue> {
        None
    }

    fn runtime(&self) -> Runtime<'_> {
        Runtime::Master
    }
}

/// What runs the functions and states of a [`Machine`].
#[derive(Clone, Copy)]
pub enum Runtime<'a> {
    Master,
    Thin,
    /// It has more than brine's own, and judges the names itself.
    Bundle(&'a dyn Bundle),
}

/// A host's Salt Bundle.
pub trait Bundle {
    /// `name` is a function's or a module's.
    fn has(&self, context: &Context, name: &str) -> bool;

    fn call(&self, context: &Context, name: &str, args: Args) -> Result<Return>;
}

impl Runtime<'_> {
    /// What to say of a function or a state that it lacks.
    pub fn lacks(self) -> &'static str {
        match self {
            Self::Thin => "is not available in the thin (a Salt Bundle would run it, if Salt or the tree has it)",
            Self::Master | Self::Bundle(_) => "is not available",
        }
    }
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
        match (self.function(name), self.machine.runtime()) {
            (Err(_), Runtime::Bundle(bundle)) => bundle.call(self, name, args),
            (function, _) => self.machine.call(self, function?, args),
        }
    }

    /// Whether the host has a Salt Bundle with this function or module.
    pub(crate) fn bundle_has(&self, name: &str) -> bool {
        matches!(self.machine.runtime(), Runtime::Bundle(bundle) if bundle.has(self, name))
    }

    /// Makes a call that a state spells out, as in a slot. See [`Function::without_shell`].
    pub fn call_without_shell(&self, name: &str, args: Args) -> Result<Return> {
        match self.function(name) {
            Ok(function) => self.call(name, function.without_shell(args)),
            Err(_) => self.call(name, args),
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = &'static Function> {
        SHARED.all().chain(self.machine.functions().all())
    }

    pub fn function(&self, name: &str) -> Result<&'static Function> {
        self.functions().find(|function| function.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, self.functions().map(|function| function.name));
            Error::new(format!("the function '{name}' {}{hint}", self.machine.runtime().lacks()))
        })
    }
}

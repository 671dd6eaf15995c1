use std::sync::Arc;

use brine_error::Kind;
use brine_value::suggest::{did_you_mean, nearest};
use brine_value::{Map, Mode, Value};

use crate::catalogue::Catalogue;
use crate::render::{Keyring, TemplateCache};
use crate::{Args, Error, Files, Function, Mine, NameKind, Plugin, Python, Registry, Result, Return, SHARED, Twin};

/// The machine that a call concerns: this one, or one at the far end of a connection.
pub trait Machine: std::any::Any + Send + Sync {
    /// The functions that need a machine.
    fn functions(&self) -> &Registry;

    /// Runs one of [`Machine::functions`] there.
    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return>;

    /// Returns the `brine_system::System` of the job, a type that this crate does not know. Without one, each call
    /// stands alone: it shares no cache with the next, and killing a job does not reach it.
    fn system(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// Returns the names for `sys.doc` and its like, which only the master has.
    fn catalogue(&self) -> Option<&Catalogue> {
        None
    }

    fn runtime(&self) -> Runtime {
        Runtime::Master
    }
}

/// Says where the functions and states of a [`Machine`] run.
#[derive(Clone, Copy)]
pub enum Runtime {
    Master,
    Thin,
}

impl Runtime {
    /// What to say of a function or a state that it lacks.
    pub fn lacks(self) -> &'static str {
        match self {
            Self::Thin => "is not available in brine or the tree",
            Self::Master => "is not available",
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
    /// This is false where the job compiled no pillar, so that `pillar` is empty whatever the host's holds.
    pub has_pillar: bool,
    /// The options that trees may read, Jinja's settings among them.
    pub opts: Arc<Map>,
    /// The environment of a `salt://` address that names none.
    pub saltenv: String,
    /// The running state's `runas`: the user for each command that names none of its own.
    pub runas: Option<String>,
    /// The running state's `umask`, for each file and command that names none of its own.
    pub umask: Option<Mode>,
    pub files: Arc<dyn Files>,
    pub machine: Arc<dyn Machine>,
    pub templates: Arc<TemplateCache>,
    pub keyring: Option<Arc<dyn Keyring>>,
    pub mine: Option<Arc<dyn Mine>>,
    pub python: Option<Arc<dyn Python>>,
}

impl Context {
    /// A context in the `base` environment, with no grains, pillar or options yet.
    pub fn new(id: impl Into<String>, files: Arc<dyn Files>, machine: Arc<dyn Machine>) -> Self {
        let empty = Arc::<Map>::default;
        Self {
            id: id.into(),
            grains: empty(),
            pillar: empty(),
            has_pillar: true,
            opts: empty(),
            saltenv: "base".into(),
            runas: None,
            umask: None,
            files,
            machine,
            templates: Arc::default(),
            keyring: None,
            mine: None,
            python: None,
        }
    }

    /// Calls a function by name: the tree's own if it has one, then brine's, then Salt's.
    pub fn call(&self, name: &str, args: Args) -> Result<Return> {
        if let Some((python, twin)) = self.python_for(name, &args)
            && let Some(returned) = python.call(self, name, args.clone(), twin)?
        {
            return Ok(returned);
        }
        self.call_native(name, args)
    }

    /// Calls brine's own function, here if it needs no machine.
    pub fn call_native(&self, name: &str, args: Args) -> Result<Return> {
        crate::contain_panic(name, || match SHARED.find(name) {
            Some(function) if function.has(crate::Feature::NeedsPillar) && !self.has_pillar => {
                Err(Error::new(format!("{name} reads the pillar, which this job did not compile; use module.run")))
            }
            Some(function) => (function.body)(self, args),
            None => self.machine.call(self, self.function(name)?, args),
        })
    }

    /// Returns the Python that takes this call, if any does.
    pub fn python_for(&self, name: &str, args: &Args) -> Option<(&dyn Python, Twin)> {
        let python = self.python.as_deref()?;
        let twin = Twin::of(self.functions().find(|it| it.name == name).map(|function| function.params), args);
        python.takes(self, NameKind::Function, name, twin).then_some((python, twin))
    }

    /// Calls a module that is written in Python, as [`Python::plugin`] does.
    pub fn plugin(&self, plugin: Plugin, name: &str, args: Args) -> Result<Option<Value>> {
        self.python.as_ref().map_or(Ok(None), |python| python.plugin(self, plugin, name, args))
    }

    /// Tells whether [`Self::call`] would find a function.
    pub fn has(&self, name: &str) -> bool {
        self.functions().any(|function| function.name == name) || self.python_has(name)
    }

    /// Tells whether Python has a function, or a module, that brine lacks.
    pub(crate) fn python_has(&self, name: &str) -> bool {
        self.python.as_ref().is_some_and(|python| python.has(self, name))
    }

    /// Returns the error for a function, a state or a module that is not among those `known`.
    pub fn missing<'a>(&self, noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let known: Vec<_> = known.into_iter().collect();
        // A slip is near in both halves: `rvm.installed` is no slip of `gem.installed`.
        let is_near = |(typed, meant): (&str, &str)| typed == meant || nearest(typed, [meant]).is_some();
        let is_slip = nearest(name, known.iter().copied())
            .is_some_and(|meant| name.split('.').zip(meant.split('.')).all(is_near));
        let is_on_host = matches!(self.machine.runtime(), Runtime::Thin);
        let kind = if is_on_host && !is_slip { Kind::NeedsPython } else { Kind::UnknownName };
        Error::new(format!("the {noun} '{name}' {}", self.lacks(&did_you_mean(name, known)))).with_kind(kind)
    }

    /// Ends a sentence about a name that nothing has. `hint` is the name that was likely meant, or empty.
    pub fn lacks(&self, hint: &str) -> String {
        let lack = self.python.as_ref().filter(|_| hint.is_empty()).and_then(|python| python.lack_of_salt());
        let advice = lack.map(|lack| format!("; if it is one of Salt's: {lack}")).unwrap_or_default();
        format!("{}{hint}{advice}", self.machine.runtime().lacks())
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
        self.functions()
            .find(|function| function.name == name)
            .ok_or_else(|| self.missing("function", name, self.functions().map(|function| function.name)))
    }
}

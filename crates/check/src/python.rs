//! Stands in for Python during a check. It knows from their text which names Python has, and runs none of the tree's
//! unless the user asks.

use brine_functions::{Args, Context, Error, NameKind, Plugin, Python, Result, Return, Runtime, Twin};
use brine_site::python::MasterPython;
use brine_sls::survey::Declared;
use brine_value::Value;

use super::{Finding, Kind, Level};

const NOT_RUN: &str = "it would run Python, which a check does only with --run-python";
const ON_HOST: &str = "it would run in Python on a live host";
pub const NEEDS_PYTHON: &str = "python3 on the host";
const NEEDS_SALT: &str = "python3 on the host, which is sent the master's Salt, or a Salt Bundle";

pub struct OfflinePython {
    pub real: MasterPython,
    pub may_run: bool,
}

fn refusal(message: &str) -> Error {
    Error::new(message).with_kind(brine_error::Kind::NeedsMachine)
}

impl OfflinePython {
    pub fn has_name(&self, kind: NameKind, name: &str) -> bool {
        self.real.is_own(kind, name) || self.real.is_salts(kind, name)
    }

    /// Lists what a state will run in Python, and what the host needs for that.
    pub fn uses(&self, context: &Context, declared: &Declared) -> Vec<Finding> {
        let step = &declared.step;
        let note = |place: &brine_functions::Place, what: String, is_own: bool| {
            let message =
                format!("{what} runs in Python, and needs {}", if is_own { NEEDS_PYTHON } else { NEEDS_SALT });
            Finding::new(Level::Note, Kind::Python, place.file(), place.line(), message)
        };
        let name = step.state_name();
        let state = step
            .python
            .map(|_| note(&declared.place, format!("the state '{name}'"), self.real.is_own(NameKind::State, &name)));
        let engine = step.python_engine().filter(|_| step.python.is_none());
        let template =
            engine.map(|engine| note(declared.place_of("template"), format!("the {engine} template"), engine == "py"));
        let called = step.all_called_functions().filter(|name| context.python_for(name, &Args::default()).is_some());
        let called = called.map(|name| {
            note(&declared.place, format!("the function '{name}'"), self.real.is_own(NameKind::Function, name))
        });
        state.into_iter().chain(template).chain(called).collect()
    }
}

impl Python for OfflinePython {
    fn takes(&self, context: &Context, kind: NameKind, name: &str, twin: Twin) -> bool {
        self.real.takes(context, kind, name, twin)
    }

    fn has(&self, context: &Context, name: &str) -> bool {
        self.takes(context, NameKind::Function, name, Twin::Missing)
    }

    fn call(&self, context: &Context, name: &str, args: Args, twin: Twin) -> Result<Option<Return>> {
        match context.machine.runtime() {
            Runtime::Thin => Err(refusal(ON_HOST)),
            Runtime::Master if self.may_run => self.real.call(context, name, args, twin),
            Runtime::Master => Err(refusal(NOT_RUN)),
        }
    }

    fn plugin(&self, context: &Context, plugin: Plugin, name: &str, args: Args) -> Result<Option<Value>> {
        if self.may_run { self.real.plugin(context, plugin, name, args) } else { Err(refusal(NOT_RUN)) }
    }

    fn lack_of_salt(&self) -> Option<String> {
        self.real.lack_of_salt()
    }
}

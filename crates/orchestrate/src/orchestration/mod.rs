//! Orchestration: the engine on the master, with the `salt.*` states beside a host's.

mod event;
mod function;
mod hosts;
mod on_master;
mod ready;
mod rollout;
mod state;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use brine_engine::{DebtStore, Library, Observer, PythonStates, StateResult, Step};
use brine_functions::{Args, Context, Error, Result, fail};
use brine_sls::{Prepared, Request};
use brine_value::{Map, Value};
use parking_lot::Mutex;

pub use self::hosts::{Expression, Seconds, with_timeout};
use crate::orchestrator::Orchestrator;
use brine_master::{Outcome, Results};
use brine_store::event::Event;

pub static STEPS: Library =
    Library(&[event::STATES, function::STATES, on_master::STATES, ready::STATES, state::STATES]);

pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| Library([STEPS.0, brine_modules::STATES.0].concat().leak()));

/// Does on the master what the `state.*` function `function` does on a host.
pub fn run(context: &Context, function: &str, args: Args) -> Result<Outcome> {
    let orchestrator = Orchestrator::of(context)?;
    let Some(request) = Request::parse(function, args).transpose()? else { fail!("'{function}' runs no states") };
    let sources = orchestrator.sources();
    let view = sources.master_view();
    view.grains_fault.clone().map_or(Ok(()), Err)?;
    let prepared = view.pillar(request.pillar_options()).and_then(|pillar| {
        let context = Context { mine: context.mine.clone(), ..view.context(pillar, Arc::new(orchestrator.clone())) };
        Ok((request.prepare(&context, &LIBRARY)?, context))
    });
    Ok(match prepared {
        Err(faults) => Outcome::faults(&faults),
        Ok((Prepared::Show(value), _)) => Outcome::of_call(Ok(value.into())),
        Ok((Prepared::Nothing(why), _)) => {
            tracing::warn!("{why}");
            Outcome::no_states()
        }
        Ok((Prepared::Run(plan), context)) => {
            let plan = Arc::new(brine_site::secrets::with_secrets(plan, &context.pillar));
            let python = view.python();
            let states = python.states(&plan, &context, &LIBRARY)?;
            let results = Mutex::new(Results { plan: Some(plan.clone()), ..Results::default() });
            let watch =
                Watch { orchestrator, id: &context.id, results, states: &states, local_starts: Mutex::default() };
            brine_engine::run(&plan, &context, &LIBRARY, &watch);
            let end =
                if watch.should_stop() { Err(Error::new("the job was interrupted")) } else { Ok(Value::Null.into()) };
            watch.results.into_inner().complete(end)
        }
    })
}

struct Watch<'a> {
    orchestrator: &'a Orchestrator,
    id: &'a str,
    results: Mutex<Results>,
    states: &'a dyn PythonStates,
    /// Maps the tag of each running state that acts on the master itself to its start.
    local_starts: Mutex<HashMap<String, SystemTime>>,
}

impl Observer for Watch<'_> {
    fn python(&self) -> Option<&dyn PythonStates> {
        Some(self.states)
    }

    fn started(&self, step: &Step) {
        if STEPS.find(&step.state_name()).is_none() {
            self.local_starts.lock().insert(step.tag(), SystemTime::now());
        }
        self.orchestrator.recorder.record(Event::StateStarted { host: self.id.to_owned(), tag: step.tag() });
    }

    fn finished(&self, result: &StateResult) {
        // What the orchestration itself builds or pulls into the tree is meant for its later steps.
        let start = self.local_starts.lock().remove(&result.tag).filter(|_| !result.report.changes.is_empty());
        if start.is_some_and(|start| self.orchestrator.sources().have_changed_since(start)) {
            self.orchestrator.renew_snapshot();
        }
        let event = Event::StateFinished { host: self.id.to_owned(), tag: result.tag.clone(), result: result.to_map() };
        self.orchestrator.recorder.record(event);
        self.results.lock().finished.push(result.clone());
    }

    fn should_stop(&self) -> bool {
        self.orchestrator.is_interrupted()
    }

    fn debt_store(&self) -> Option<DebtStore> {
        Some(DebtStore { folder: self.orchestrator.master.config().data_dir().join("owed"), boot: String::new() })
    }

    fn reread_grains(&self) -> Result<Map> {
        let sources = self.orchestrator.sources();
        let view = sources.master_view();
        view.grains_fault.map_or_else(|| Ok(Map::clone(&view.grains)), Err)
    }
}

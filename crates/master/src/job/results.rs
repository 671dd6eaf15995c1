//! What is known of a job on one host, and the return that follows from it.

use std::sync::Arc;

use brine_engine::{Plan, StateResult};
use brine_functions::{Faults, Result, Return};
use brine_value::Value;

use brine_store::event::{Event, HostReturn, ReturnKind};

/// A host's return, before it is given the host's name.
pub struct Outcome {
    pub value: Value,
    pub failed: bool,
    pub kind: ReturnKind,
}

impl Outcome {
    pub fn error(cause: impl ToString) -> Self {
        Self { value: cause.to_string().into(), failed: true, kind: ReturnKind::Error }
    }

    pub fn of(self, host: &str) -> Event {
        Event::Returned(HostReturn { host: host.to_owned(), value: self.value, failed: self.failed, kind: self.kind })
    }

    pub fn faults(faults: &Faults) -> Self {
        Self { value: faults.0.iter().map(ToString::to_string).collect(), failed: true, kind: ReturnKind::Faults }
    }

    pub fn of_call(returned: Result<Return>) -> Self {
        returned.map_or_else(Self::error, |Return { value, failed }| Self { value, failed, kind: ReturnKind::Data })
    }
}

/// How much can be said of the states that were not seen to start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnreportedStates {
    NotRun,
    /// The host is out of reach, or has lost the end of its record.
    Unknown,
}

/// How many states are believed of a plan that is not at hand.
const MOST_FOREIGN_STEPS: usize = 50_000;

#[derive(Default)]
pub struct Results {
    pub plan: Option<Arc<Plan>>,
    /// The host runs a plan that another daemon sent.
    pub has_foreign_plan: bool,
    pub started: Vec<String>,
    pub finished: Vec<StateResult>,
}

impl Results {
    /// How many steps of progress have arrived.
    pub fn seen(&self) -> usize {
        self.started.len() + self.finished.len()
    }

    /// A host cannot make the master hold more than its plan could yield.
    pub fn is_overfull(&self) -> bool {
        let unreported_steps = if self.has_foreign_plan { MOST_FOREIGN_STEPS } else { 0 };
        let steps = self.plan.as_ref().map_or(unreported_steps, |plan| plan.steps.len() + plan.listeners.len());
        self.started.len().max(self.finished.len()) > steps * 2
    }

    pub fn complete(self, returned: Result<Return>) -> Outcome {
        match (&self.plan, returned) {
            (None, Ok(_)) if self.has_foreign_plan => self.states(false),
            (None, returned) => Outcome::of_call(returned),
            (Some(_), Ok(_)) => self.states(false),
            (Some(_), Err(error)) => self.cut_short(&error.to_string(), UnreportedStates::NotRun),
        }
    }

    pub fn cut_short(mut self, cause: &str, unreported: UnreportedStates) -> Outcome {
        let Some(plan) = &self.plan else {
            if self.has_foreign_plan {
                let finished = self.finished.len();
                return Outcome::error(format!("{cause}; {finished} states had finished, and the rest is unknown"));
            }
            return Outcome::error(format!("{cause}; the function's outcome is unknown"));
        };
        let mut missing = plan.missing_results(&self.finished, &self.started, cause);
        for result in missing.iter_mut().filter(|result| unreported == UnreportedStates::Unknown && !result.ran) {
            result.report.comment = format!("This state is not known to have run: {cause}");
        }
        let is_incomplete = !missing.is_empty();
        self.finished.append(&mut missing);
        self.states(is_incomplete)
    }

    fn states(self, is_incomplete: bool) -> Outcome {
        // As in Salt, a run with no states fails: most often the top file has missed the host.
        let failed = is_incomplete || self.finished.is_empty() || self.finished.iter().any(StateResult::failed);
        Outcome { value: StateResult::collect(&self.finished), failed, kind: ReturnKind::States }
    }
}

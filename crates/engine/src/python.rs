//! The way from a step to a state that is written in Python, and back to brine's own states.

use brine_functions::{Args, Context, Result, Twin};

use crate::{Library, Plan, Report, StateResult, Step};

/// Runs the steps that the compiler has marked for Python. The engine keeps their requisites, guards and retries.
pub trait PythonStates: Sync {
    /// Calls the state once. Returns `None` if it is left to brine's own after all, as when `__virtual__` declines.
    fn run(&self, call: &PythonCall<'_>) -> Result<Option<PythonReport>>;

    /// Hears of every step's result, since Python's caches do not outlast a change.
    fn finished(&self, step: &Step, result: &StateResult);
}

pub struct PythonCall<'a> {
    pub plan: &'a Plan,
    pub step: &'a Step,
    pub twin: Twin,
    pub context: &'a Context,
    /// Those that are meant for the state itself, with their slots filled.
    pub args: Args,
    pub umask: Option<u32>,
    pub test: bool,
    pub is_reaction: bool,
    pub library: &'a Library,
    /// Runs one of `library`'s states within this step, for `__states__`. The flag asks for a preview.
    pub run_native: &'a dyn Fn(&crate::State, Args, bool) -> Report,
}

#[derive(serde::Deserialize)]
pub struct PythonReport {
    pub report: Report,
    pub name: String,
    pub traits: PythonTraits,
}

/// Holds what only the loaded state can tell the engine.
#[derive(Clone, Copy, Default, serde::Deserialize)]
pub struct PythonTraits {
    /// Whether it has a `mod_watch`, and has not asked that it be skipped.
    pub reacts: bool,
    pub ran_check_cmd: bool,
}

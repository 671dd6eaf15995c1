use std::any::Any;

use brine_functions::{Args, Context, Function, Machine, Registry, Result, Return, Runtime};
use brine_system::System;
use brine_value::Map;

use crate::FUNCTIONS;

/// The machine that this process runs on, outside any job.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalMachine;

impl Machine for LocalMachine {
    fn functions(&self) -> &Registry {
        &FUNCTIONS
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        (function.body)(context, args)
    }
}

/// The machine that this process runs on, as a job's host.
pub struct JobMachine {
    pub system: System,
    pub janitor: Box<dyn Janitor>,
}

/// Removes what earlier jobs ran from.
pub trait Janitor: Send + Sync {
    fn clean(&self, copies: Copies, wait: bool) -> Result<Map>;
}

#[derive(Clone, Copy)]
pub enum Copies {
    Thins,
    Bundles,
}

impl Machine for JobMachine {
    fn functions(&self) -> &Registry {
        &FUNCTIONS
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        LocalMachine.call(context, function, args)
    }

    fn system(&self) -> Option<&dyn Any> {
        Some(&self.system)
    }

    fn runtime(&self) -> Runtime {
        Runtime::Thin
    }
}

//! The master, as the calls of a reactor file see it.

use std::any::Any;

use brine_functions::{Args, Context, Function, Machine, Registry, Result, Return};
use brine_master::Origin;
use brine_modules::LocalMachine;
use brine_system::System;

pub struct ReactorMachine(System);

impl ReactorMachine {
    /// The commands that it starts inherit `causes`.
    pub fn new(causes: &[String]) -> Self {
        let system = System::default();
        Origin::export_causes(causes, &system);
        Self(system)
    }
}

impl Machine for ReactorMachine {
    fn functions(&self) -> &Registry {
        LocalMachine.functions()
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        LocalMachine.call(context, function, args)
    }

    fn system(&self) -> Option<&dyn Any> {
        Some(&self.0)
    }
}

use brine_functions::{Args, Context, Function, Machine, Registry, Result, Return};

use crate::FUNCTIONS;

/// The machine that this process runs on.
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

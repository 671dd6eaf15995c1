mod functions;
pub mod invocation;
mod states;

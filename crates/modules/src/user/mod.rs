mod functions;
mod states;
pub mod tools;

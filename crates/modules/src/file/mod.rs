mod functions;
mod states;

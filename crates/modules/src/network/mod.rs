mod functions;
pub mod interfaces;

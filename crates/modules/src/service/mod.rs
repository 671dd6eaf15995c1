mod functions;
mod states;
pub mod systemd;

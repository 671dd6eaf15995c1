pub mod crontab;
mod functions;
mod states;

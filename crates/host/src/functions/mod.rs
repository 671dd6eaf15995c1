//! Execution functions, one module for each of Salt's.

mod cmd;
mod debconf;
mod environ;
mod file;
mod pkg;
mod test;
mod user;

use brine_functions::Registry;

#[rustfmt::skip]
pub static FUNCTIONS: Registry = Registry(&[
    cmd::FUNCTIONS,
    debconf::FUNCTIONS,
    environ::FUNCTIONS,
    file::FUNCTIONS,
    pkg::FUNCTIONS,
    test::FUNCTIONS,
    user::FUNCTIONS,
]);

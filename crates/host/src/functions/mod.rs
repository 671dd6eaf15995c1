//! Execution functions, one module for each of Salt's.

mod cmd;
mod environ;
mod file;
mod test;
mod user;

use brine_functions::Registry;

#[rustfmt::skip]
pub static FUNCTIONS: Registry = Registry(&[
    cmd::FUNCTIONS,
    environ::FUNCTIONS,
    file::FUNCTIONS,
    test::FUNCTIONS,
    user::FUNCTIONS,
]);

//! States, one module for each of Salt's.

mod cmd;
mod debconf;
mod pkg;
mod test;

use brine_engine::Library;

#[rustfmt::skip]
pub static STATES: Library = Library(&[
    cmd::STATES,
    debconf::STATES,
    pkg::STATES,
    test::STATES,
]);

//! States, one module for each of Salt's.

mod alias;
mod alternatives;
mod apache;
mod archive;
mod awaited;
mod change;
mod cmd;
mod cron;
mod debconf;
mod file;
mod gem;
mod git;
mod grains;
mod group;
mod host;
mod http;
mod ini;
mod iptables;
mod kmod;
mod locale;
mod module;
mod mount;
mod mysql;
mod npm;
mod pip;
mod pkg;
mod pkgrepo;
mod postgres;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod sysctl;
mod test;
#[cfg(test)]
pub mod testing;
mod timezone;
mod user;
mod virtualenv;

use brine_engine::{CheckResult, Intent, Library, Report, StateContext};
use brine_functions::Result;

#[rustfmt::skip]
pub static STATES: Library = Library(&[
    alias::STATES,
    alternatives::STATES,
    apache::STATES,
    archive::STATES,
    cmd::STATES,
    cron::STATES,
    debconf::STATES,
    file::STATES,
    gem::STATES,
    git::STATES,
    grains::STATES,
    group::STATES,
    host::STATES,
    http::STATES,
    ini::STATES,
    iptables::STATES,
    kmod::STATES,
    locale::STATES,
    module::STATES,
    mount::STATES,
    mysql::STATES,
    npm::STATES,
    pip::STATES,
    pkg::STATES,
    pkgrepo::STATES,
    postgres::STATES,
    service::STATES,
    ssh_auth::STATES,
    ssh_known_hosts::STATES,
    sysctl::STATES,
    test::STATES,
    timezone::STATES,
    user::STATES,
    virtualenv::STATES,
]);

/// Has `amendment` touch up the report that `verdict` leads to, be it a preview or the real one.
fn amend(checked: CheckResult, amendment: impl Fn(&mut Report) + 'static) -> CheckResult {
    struct Amended<F>(Box<dyn Intent>, F);

    impl<F: Fn(&mut Report)> Intent for Amended<F> {
        fn preview(&self) -> Report {
            amended(self.0.preview(), &self.1)
        }

        fn apply(self: Box<Self>, turn: &StateContext<'_>) -> Result<Report> {
            Ok(amended(self.0.apply(turn)?, &self.1))
        }
    }

    fn amended(mut report: Report, amendment: &impl Fn(&mut Report)) -> Report {
        amendment(&mut report);
        report
    }

    match checked {
        CheckResult::Done(report) => CheckResult::Done(amended(report, &amendment)),
        CheckResult::NeedsChange(intent) => CheckResult::needs_change(Amended(intent, amendment)),
    }
}

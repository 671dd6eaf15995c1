//! Execution functions, one module for each of Salt's.

mod alternatives;
pub(crate) mod cleanup;
pub(crate) mod cmd;
mod cp;
mod cron;
mod debconf;
mod disk;
mod dnsutil;
mod environ;
mod file;
mod git;
mod grains;
mod group;
mod hashutil;
mod hosts;
mod http;
mod ini;
mod iptables;
mod kmod;
mod locale;
mod mount;
mod network;
mod pip;
mod pkg;
mod sdb;
mod service;
mod shadow;
mod ssh;
mod status;
mod sysctl;
mod system;
mod test;
mod timezone;
mod user;
mod virt;

use brine_functions::Registry;

#[rustfmt::skip]
pub static FUNCTIONS: Registry = Registry(&[
    alternatives::FUNCTIONS,
    cleanup::FUNCTIONS,
    cmd::FUNCTIONS,
    cp::FUNCTIONS,
    cron::FUNCTIONS,
    debconf::FUNCTIONS,
    disk::FUNCTIONS,
    dnsutil::FUNCTIONS,
    environ::FUNCTIONS,
    file::FUNCTIONS,
    git::FUNCTIONS,
    grains::FUNCTIONS,
    group::FUNCTIONS,
    hashutil::FUNCTIONS,
    hosts::FUNCTIONS,
    http::FUNCTIONS,
    ini::FUNCTIONS,
    iptables::FUNCTIONS,
    kmod::FUNCTIONS,
    locale::FUNCTIONS,
    mount::FUNCTIONS,
    network::FUNCTIONS,
    pip::FUNCTIONS,
    pkg::FUNCTIONS,
    sdb::FUNCTIONS,
    service::FUNCTIONS,
    shadow::FUNCTIONS,
    ssh::FUNCTIONS,
    status::FUNCTIONS,
    sysctl::FUNCTIONS,
    system::FUNCTIONS,
    test::FUNCTIONS,
    timezone::FUNCTIONS,
    user::FUNCTIONS,
    virt::FUNCTIONS,
]);

//! Looks up host names.

use std::net::IpAddr;
use std::time::Duration;

use brine_system::fs::read_or_empty;
use brine_system::process::Command;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

/// The addresses of `host`, best first. A static program cannot use the C library's resolver, so `getent` does.
pub fn resolve(host: &str) -> Vec<IpAddr> {
    if let Ok(literal) = host.trim_matches(['[', ']']).parse() {
        return vec![literal];
    }
    let hosts = read_or_empty("/etc/hosts");
    let rows = hosts.lines().filter_map(|line| line.split('#').next());
    let listed =
        addresses(rows.filter(|row| row.split_whitespace().skip(1).any(|name| name.eq_ignore_ascii_case(host))));
    if !listed.is_empty() {
        return listed;
    }
    addresses(
        Command::new("getent").args(["--", "ahosts", host]).timeout(LOOKUP_TIMEOUT).read().unwrap_or_default().lines(),
    )
}

fn addresses<'a>(rows: impl Iterator<Item = &'a str>) -> Vec<IpAddr> {
    let mut addresses: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()?.parse().ok()).collect();
    addresses.dedup();
    addresses
}

//! Looks up host names.

use std::net::IpAddr;

use brine_functions::Result;
use brine_system::fs::read_or_empty;
use brine_system::nss;

/// The addresses of `host`, best first. A static program cannot use the C library's resolver, so `getent` does.
pub fn resolve(host: &str) -> Result<Vec<IpAddr>> {
    if let Ok(literal) = host.trim_matches(['[', ']']).parse() {
        return Ok(vec![literal]);
    }
    let hosts = read_or_empty("/etc/hosts");
    let rows = hosts.lines().filter_map(|line| line.split('#').next());
    let listed =
        addresses(rows.filter(|row| row.split_whitespace().skip(1).any(|name| name.eq_ignore_ascii_case(host))));
    if !listed.is_empty() {
        return Ok(listed);
    }
    Ok(addresses(nss::getent("ahosts", Some(host))?.unwrap_or_default().lines()))
}

fn addresses<'a>(rows: impl Iterator<Item = &'a str>) -> Vec<IpAddr> {
    let mut addresses: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()?.parse().ok()).collect();
    addresses.dedup();
    addresses
}

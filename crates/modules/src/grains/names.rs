//! The machine's own name, and its resolver's settings.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use brine_functions::{Error, Result, fail};
use brine_system::fs::read_or_empty;
use brine_system::nss;
use brine_value::{Map, Value, map};

use super::network::texts;

/// `getent` has one status for "no such name" and for a name server that did not answer. A "no" that takes this long
/// is the latter: the resolver waits five seconds for a server, unless it is told otherwise.
const SILENCE: Duration = Duration::from_secs(4);

pub fn collect(hostname: &str, may_ask_dns: bool) -> Result<Map> {
    let resolver = read_or_empty("/etc/resolv.conf");
    // Without a domain to try, DNS could not add anything to a bare name.
    let may_be_in_dns = hostname.contains('.') || ["search", "domain"].iter().any(|key| has_domain(&resolver, key));
    let found = match in_hosts_file(&read_or_empty("/etc/hosts"), hostname) {
        None if may_ask_dns && may_be_in_dns => ask_resolver(hostname).map_err(|cause| {
            Error::new(format!("the fqdn is unknown, since {cause}; mend DNS, or put {hostname} in /etc/hosts"))
        })?,
        found => found,
    };
    let Host { name, addresses } = found.unwrap_or_else(|| Host { name: hostname.to_owned(), addresses: Vec::new() });
    let (host, domain) = name.split_once('.').unwrap_or((&name, ""));
    let upstream = read_or_empty("/run/systemd/resolve/resolv.conf");
    Ok(map! {
        "localhost" => hostname,
        "fqdn" => &name,
        "host" => host,
        "domain" => domain,
        "fqdn_ip4" => texts(addresses.iter().filter(|address| address.is_ipv4())),
        "fqdn_ip6" => texts(addresses.iter().filter(|address| address.is_ipv6())),
        "fqdns" => Value::List(Vec::new()),
        "dns" => dns(if upstream.is_empty() { &resolver } else { &upstream }),
    })
}

#[derive(Debug, PartialEq)]
struct Host {
    name: String,
    addresses: Vec<IpAddr>,
}

/// The words of each line, without comments.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split(['#', ';']).next().unwrap_or_default().split_whitespace().collect())
}

fn in_hosts_file(hosts: &str, hostname: &str) -> Option<Host> {
    let naming =
        |name: String| rows(hosts).filter(move |row| row.iter().skip(1).any(|known| known.eq_ignore_ascii_case(&name)));
    let name = (*naming(hostname.to_owned()).next()?.get(1)?).to_owned();
    Some(Host { addresses: addresses(naming(name.clone())), name })
}

fn ask_resolver(hostname: &str) -> Result<Option<Host>> {
    let started = Instant::now();
    let Some(answer) = nss::getent("ahosts", Some(hostname))? else {
        if started.elapsed() >= SILENCE {
            fail!("no name server answered for {hostname}");
        }
        return Ok(None);
    };
    let name = rows(&answer).next().and_then(|row| Some((*row.get(2)?).to_owned()));
    Ok(name.map(|name| Host { name, addresses: addresses(rows(&answer)) }))
}

fn addresses<'a>(rows: impl Iterator<Item = Vec<&'a str>>) -> Vec<IpAddr> {
    let mut addresses: Vec<IpAddr> = rows.filter_map(|row| row.first()?.parse().ok()).collect();
    addresses.sort();
    addresses.dedup();
    addresses
}

fn setting<'a>(resolver: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    rows(resolver).filter(move |row| row.first() == Some(&key)).flat_map(|row| row.into_iter().skip(1))
}

fn has_domain(resolver: &str, key: &str) -> bool {
    setting(resolver, key).any(|domain| domain != ".")
}

fn dns(resolver: &str) -> Map {
    let servers: Vec<IpAddr> = setting(resolver, "nameserver").filter_map(|server| server.parse().ok()).collect();
    map! {
        "nameservers" => texts(servers.iter()),
        "ip4_nameservers" => texts(servers.iter().filter(|server| server.is_ipv4())),
        "ip6_nameservers" => texts(servers.iter().filter(|server| server.is_ipv6())),
        "sortlist" => Value::from_iter(setting(resolver, "sortlist")),
        "domain" => setting(resolver, "domain").last().unwrap_or_default(),
        "search" => Value::from_iter(setting(resolver, "search")),
        "options" => Value::from_iter(setting(resolver, "options")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_name_on_the_first_matching_line_is_canonical() {
        let hosts = "# 10.0.0.9 old web\n127.0.0.1 localhost\n10.0.0.1 web.example.org Web # ours\n::2 web.example.org";
        let addresses = ["10.0.0.1", "::2"].map(|address| address.parse().unwrap()).into();
        assert_eq!(in_hosts_file(hosts, "web"), Some(Host { name: "web.example.org".into(), addresses }));
        assert_eq!(in_hosts_file(hosts, "ours"), None);
    }
}

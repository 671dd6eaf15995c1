//! Compares a certificate's names with the host that was asked for, and with an authority's name constraints.

use std::net::IpAddr;

use brine_error::{Result, fail};

use crate::certificate::{Certificate, Name};

/// Says when the subject's CN may name the host. The two programs differ in this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameRule {
    /// The CN counts if the certificate lists no DNS name and no address.
    Curl,
    /// The CN counts if the certificate lists nothing of the host's own kind. An address also matches as a DNS name.
    Libpq,
}

fn octets(host: &str) -> Option<Vec<u8>> {
    Some(match host.parse().ok()? {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    })
}

fn without_root(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".").unwrap_or(name)
}

/// A wildcard stands for the whole first label of a name, and needs at least two labels after it.
fn is_match(pattern: &[u8], host: &str) -> bool {
    let (pattern, name) = (without_root(pattern), host.strip_suffix('.').unwrap_or(host));
    match (pattern.strip_prefix(b"*."), name.split_once('.')) {
        (Some(domain), Some((first, rest))) if domain.contains(&b'.') && octets(host).is_none() => {
            !first.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => pattern.eq_ignore_ascii_case(name.as_bytes()),
    }
}

pub fn check_host(leaf: &Certificate<'_>, host: &str, rule: NameRule) -> Result<()> {
    let (address, mut shown, mut uses_common_name) = (octets(host), Vec::new(), true);
    for name in &leaf.alternative_names {
        match *name {
            Name::Dns(pattern) => {
                if (address.is_none() || rule == NameRule::Libpq) && is_match(pattern, host) {
                    return Ok(());
                }
                uses_common_name &= rule == NameRule::Libpq && address.is_some();
                shown.push(String::from_utf8_lossy(pattern).into_owned());
            }
            Name::Address(listed) => {
                if address.as_deref() == Some(listed) {
                    return Ok(());
                }
                uses_common_name &= rule == NameRule::Libpq && address.is_none();
                shown.extend(<[u8; 4]>::try_from(listed).map(|it| IpAddr::from(it).to_string()));
                shown.extend(<[u8; 16]>::try_from(listed).map(|it| IpAddr::from(it).to_string()));
            }
            Name::Directory(_) => {}
        }
    }
    let mut common_names = leaf.common_names().into_iter();
    let common_name = if rule == NameRule::Curl { common_names.next_back() } else { common_names.next() };
    if let Some(name) = common_name.filter(|_| uses_common_name) {
        if is_match(name.as_bytes(), host) {
            return Ok(());
        }
        shown.push(name);
    }
    let shown: Vec<_> = shown.iter().take(5).map(|name| format!("'{}'", name.escape_debug())).collect();
    let shown = if shown.is_empty() { "no host".into() } else { shown.join(", ") };
    fail!("the server's certificate is for {shown}, and not for '{host}'")
}

/// Returns `None` if `name` and `base` are of different kinds.
fn is_within(name: Name<'_>, base: Name<'_>) -> Option<bool> {
    Some(match (name, base) {
        (Name::Dns(name), Name::Dns(base)) => {
            let (name, base) = (without_root(name).to_ascii_lowercase(), without_root(base).to_ascii_lowercase());
            let ends_a_label = |start: &[u8]| start.is_empty() || start.ends_with(b".") || base.starts_with(b".");
            base.is_empty() || name.strip_suffix(&base[..]).is_some_and(ends_a_label)
        }
        (Name::Address(address), Name::Address(base)) => {
            let (network, mask) = base.split_at(base.len() / 2);
            let mut octets = address.iter().zip(network).zip(mask);
            address.len() == network.len() && octets.all(|((own, network), mask)| own & mask == network & mask)
        }
        (Name::Directory(name), Name::Directory(base)) => name.starts_with(base),
        _ => return None,
    })
}

/// Checks the names of `below` against the constraints of `authority`. `host` is given for the server's own certificate.
pub fn check_constraints(authority: &Certificate<'_>, below: &Certificate<'_>, host: Option<&str>) -> Result<()> {
    if authority.permitted.is_empty() && authority.excluded.is_empty() {
        return Ok(());
    }
    let mut names = below.alternative_names.clone();
    names.extend(Some(below.subject.content()).filter(|subject| !subject.is_empty()).map(Name::Directory));
    // The host stands in for a CN or a wildcard, which could otherwise slip past a constraint.
    let address = host.and_then(octets);
    names.extend(address.as_deref().map(Name::Address));
    let is_listed =
        |address| below.alternative_names.iter().any(|it| matches!(*it, Name::Address(it) if it == address));
    names.extend(host.filter(|_| !address.as_deref().is_some_and(is_listed)).map(|host| Name::Dns(host.as_bytes())));
    for name in names {
        let mut permitted = authority.permitted.iter().filter_map(|&base| is_within(name, base)).peekable();
        let is_permitted = permitted.peek().is_none() || permitted.any(|is_within| is_within);
        if !is_permitted || authority.excluded.iter().any(|&base| is_within(name, base) == Some(true)) {
            fail!("{below} has a name that {authority} may not vouch for");
        }
    }
    Ok(())
}

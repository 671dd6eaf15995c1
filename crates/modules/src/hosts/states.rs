use brine_engine::{CheckResult, Report, StateContext};
use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Result, arguments, fail};
use brine_value::{Map, Value, map};

use crate::hosts::{Entry, Hosts};
use crate::registry::register_states;
use crate::shared::change::Change;

register_states! {
    /// Gives a name an address in `/etc/hosts`.
    "host.present" => present;
    /// Takes a name from an address in `/etc/hosts`.
    "host.absent" => absent;
    /// Gives an address these names and no others in `/etc/hosts`.
    "host.only" => only;
}

arguments! {
    struct Present {
        /// The host's name.
        name: String,
        /// One address or a list.
        ip: OneOrMany<String>,
        /// Text for the end of the line.
        comment: String = String::new(),
        /// Whether to take the name from any other address.
        clean: bool = false,
    }

    struct Absent {
        /// The host's name.
        name: String,
        /// One address or a list.
        ip: OneOrMany<String>,
    }

    struct Only {
        /// The address.
        name: String,
        /// One name or a list. An empty list removes the address.
        hostnames: Value,
    }
}

fn present(_: &StateContext<'_>, state: Present) -> Result<CheckResult> {
    let Present { name, ip: OneOrMany(addresses), comment, clean } = state;
    if addresses.is_empty() {
        fail!("the argument 'ip' names no address");
    }
    let mut hosts = Hosts::read()?;
    let (mut added, mut commented, mut removed, mut warnings) = (Map::new(), Map::new(), Map::new(), Vec::new());
    for address in &addresses {
        if hosts.add(address, &name)? {
            added.insert(address, vec![&name]);
        }
        if !comment.is_empty() && hosts.set_comment(address, &comment)? {
            commented.insert(address, vec![&comment]);
        }
    }
    for other in hosts.entries().iter().filter(|entry| entry.has(&name) && !addresses.contains(&entry.address)) {
        if clean {
            hosts.remove(&other.address, &name);
            removed.insert(&other.address, vec![&name]);
        } else {
            warnings.push(format!("{name} also has the address {}; list it in 'ip', or set 'clean'", other.address));
        }
    }
    let kinds = [("added", added), ("comment_added", commented), ("removed", removed)];
    let changes: Map = kinds.into_iter().filter(|(_, addresses)| !addresses.is_empty()).collect();
    let subject = format!("Host {name} ({})", addresses.join(", "));
    if changes.is_empty() {
        return Ok(CheckResult::Done(Report { warnings, ..Report::succeeded(format!("{subject} already present")) }));
    }
    Ok(Change::new(hosts, subject, "set").warning(warnings).predicting(changes.clone()).reporting(changes))
}

fn absent(_: &StateContext<'_>, state: Absent) -> Result<CheckResult> {
    let Absent { name, ip: OneOrMany(addresses) } = state;
    if addresses.is_empty() {
        fail!("the argument 'ip' names no address");
    }
    let mut hosts = Hosts::read()?;
    let subject = format!("Host {name} ({})", addresses.join(", "));
    if addresses.iter().filter(|address| hosts.remove(address, &name)).count() == 0 {
        return Ok(CheckResult::unchanged(format!("{subject} already absent")));
    }
    Ok(Change::new(hosts, subject, "removed").reporting(map! { "host" => name }))
}

fn only(_: &StateContext<'_>, state: Only) -> Result<CheckResult> {
    let given = OneOrMany::<String>::from_argument(state.hostnames)?;
    let names: Vec<_> = given.0.iter().flat_map(|names| names.split_whitespace()).map(str::to_owned).collect();
    let mut hosts = Hosts::read()?;
    let (old, new) = (hosts.entry(&state.name).names.join(" "), names.join(" "));
    let subject = format!("IP address {}", state.name);
    if old == new {
        return Ok(CheckResult::unchanged(format!("{subject} already set to \"{new}\"")));
    }
    hosts.set(&Entry { address: state.name.clone(), names, comment: None })?;
    Ok(Change::new(hosts, subject, &format!("changed from \"{old}\" to \"{new}\""))
        .reporting(map! { state.name => map! { "old" => old, "new" => new } }))
}

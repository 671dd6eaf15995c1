//! Finds the flags that lose to the roster.

use std::time::Duration;

use brine_roster::{Host, Key, Password};
use brine_site::config::{Config, Keys, UserPath};

/// A warning names this many of its hosts.
const HOSTS_SHOWN: usize = 5;

/// Tells whether a host's entry has another value than the flag's.
type Differs = fn(&Host, &Keys) -> bool;

/// Each row has the key that a flag sets, and the roster's key that prevails over it.
const RIVALS: &[(&str, &str, Differs)] = &[
    ("ssh_user", "user", |host, keys| differs(&host.user, keys.ssh_user.clone())),
    ("ssh_priv", "priv", |host, keys| differs(&host.key, keys.ssh_priv.as_deref().map(key_named))),
    ("ssh_passwd", "passwd", |host, keys| differs(&host.passwd, keys.ssh_passwd.clone().map(Password::new))),
    ("ssh_priv_passwd", "priv_passwd", |host, keys| {
        differs(&host.priv_passwd, keys.ssh_priv_passwd.clone().map(Password::new))
    }),
    ("ssh_sudo", "sudo", |host, keys| differs(&host.sudo, Some(keys.ssh_sudo))),
    ("ssh_identities_only", "identities_only", |host, keys| {
        differs(&host.identities_only, Some(keys.ssh_identities_only))
    }),
    ("ssh_options", "ssh_options", |host, keys| {
        host.ssh_options.as_ref().is_some_and(|own| keys.ssh_options.iter().any(|option| !own.contains(option)))
    }),
    ("ssh_remote_port_forwards", "remote_port_forwards", |host, keys| {
        differs(&host.remote_port_forwards.as_ref().map(|own| own.join(",")), keys.ssh_remote_port_forwards.clone())
    }),
    ("ssh_keepalive", "keepalive", |host, keys| differs(&host.keepalive, Some(keys.ssh_keepalive))),
    ("ssh_keepalive_interval", "keepalive_interval", |host, keys| {
        differs::<Duration>(&host.keepalive_interval, keys.ssh_keepalive_interval.map(|seconds| seconds.0))
    }),
    ("ssh_keepalive_count_max", "keepalive_count_max", |host, keys| {
        differs(&host.keepalive_count_max, keys.ssh_keepalive_count_max)
    }),
    ("ssh_wipe", "disable_wipe", |host, _| host.disable_wipe == Some(true)),
];

fn differs<T: PartialEq>(own: &Option<T>, given: Option<T>) -> bool {
    own.is_some() && *own != given
}

/// Reads the value of `ssh_priv`.
pub(crate) fn key_named(name: &str) -> Key {
    if name == "agent-forwarding" { Key::Agent } else { Key::File(UserPath::from(name.to_owned()).0) }
}

/// Returns a warning for each flag of this command line that has no effect on some of `hosts`.
pub fn overruled_flags(config: &Config, hosts: &[Host]) -> Vec<String> {
    let warning = |&(key, rival, differs): &(&str, &str, Differs)| {
        let flag = config.settings.flag_of(key)?;
        let ids: Vec<_> =
            hosts.iter().filter(|host| differs(host, &config.keys)).map(|host| host.id.as_str()).collect();
        let (shown, others) = ids.split_at(ids.len().min(HOSTS_SHOWN));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        (!ids.is_empty())
            .then(|| format!("{flag} has no effect on {}{more}: the roster's '{rival}' prevails", shown.join(", ")))
    };
    RIVALS.iter().filter_map(warning).collect()
}

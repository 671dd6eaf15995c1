//! Spells settled options for the system's `ssh`. No secret is among them.

use std::path::{Path, PathBuf};

use crate::ssh::option_values::{AddressFamily, HostKeyPolicy, LoginMethod, RemoteForward};
use crate::ssh::options::{Proxy, SshOptions, default_keys};

/// These make `ssh` a master that stays in the foreground, and that says why it fails.
const FIXED: &[&str] = &[
    "ControlMaster=yes",
    "ControlPersist=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "ForwardX11=no",
    "LogLevel=INFO",
    "BatchMode=no",
    "NumberOfPasswordPrompts=1",
    "ConnectionAttempts=1",
    // Each command is sent with the variables that the options name, and with no others.
    "SendEnv=*",
];

/// An older `ssh` refuses these, so each is turned off only if ssh_config has it.
const NEWER: [(&str, &str); 2] = [("forkafterauthentication", "no"), ("channeltimeout", "none")];

/// Returns the values for `-o`. Of two with one key, `ssh` takes the first.
pub(super) fn options(options: &SshOptions, socket: &Path) -> Vec<String> {
    let mut list: Vec<String> = FIXED.iter().map(|&option| option.to_owned()).collect();
    let mut add = |key: &str, value: &dyn std::fmt::Display| list.push(format!("{key}={value}"));
    let yes_or_no = |is_on: bool| if is_on { "yes" } else { "no" };
    let may_type = |method| yes_or_no(options.password.is_some() && !options.forbidden_methods.contains(&method));
    NEWER.iter().filter(|(key, _)| options.was_in_config(key)).for_each(|(key, off)| add(key, off));
    add("ControlPath", &path(socket));
    add("Port", &options.port);
    add("AddressFamily", &family(options.address_family));
    add("PasswordAuthentication", &may_type(LoginMethod::Password));
    add("KbdInteractiveAuthentication", &may_type(LoginMethod::KeyboardInteractive));
    add("IdentitiesOnly", &yes_or_no(options.identities_only));
    add("IdentityAgent", &options.agent.as_deref().map_or("none".to_owned(), path));
    keys(options).iter().for_each(|key| add("IdentityFile", &path(key)));
    options.certificate_files.iter().for_each(|file| add("CertificateFile", &path(file)));
    add("ServerAliveInterval", &options.keepalive.map_or(0, |interval| interval.as_secs().max(1)));
    add("ServerAliveCountMax", &options.keepalive_count.max(1));
    add("StrictHostKeyChecking", &policy(options.host_key_policy));
    add("UserKnownHostsFile", &paths(&options.known_hosts_files, path));
    add("GlobalKnownHostsFile", &paths(&options.global_known_hosts_files, quoted));
    add("HashKnownHosts", &yes_or_no(options.hash_known_hosts));
    options.host_key_alias.iter().for_each(|alias| add("HostKeyAlias", alias));
    match &options.proxy {
        Some(Proxy::Jump(hops)) => add("ProxyJump", hops),
        Some(Proxy::Command(command)) => add("ProxyCommand", command),
        None => add("ProxyCommand", &"none"),
    }
    add("ExitOnForwardFailure", &yes_or_no(options.forwards_must_work));
    for RemoteForward { listen_address, listen_port, host, port } in &options.remote_forwards {
        let address = match listen_address.as_str() {
            "localhost" => String::new(),
            "" => "*:".to_owned(),
            address => format!("[{address}]:"),
        };
        add("RemoteForward", &format!("{address}{listen_port} [{host}]:{port}"));
    }
    list.extend(options.passed_on.iter().rev().cloned());
    list
}

/// Returns a config file for `-F`, which `ssh` passes on to its jump hosts. As with the built-in client, they fall back
/// on their target's keys and host-key settings, and are offered no password.
pub(super) fn config(options: &SshOptions) -> String {
    let mut lines = vec!["PasswordAuthentication no".to_owned(), "KbdInteractiveAuthentication no".to_owned()];
    let included = options.config_files.iter().filter_map(|file| std::path::absolute(file).ok());
    lines.extend(included.map(|file| format!("Include {}", quoted(&file))));
    if matches!(options.proxy, Some(Proxy::Jump(_))) {
        let known_hosts = [options.known_hosts_files.clone(), SshOptions::new("", "").known_hosts_files].concat();
        lines.push(format!("UserKnownHostsFile {}", paths(&known_hosts, path)));
        lines.push(format!("StrictHostKeyChecking {}", policy(options.host_key_policy)));
        lines.extend(options.agent.iter().map(|agent| format!("IdentityAgent {}", path(agent))));
        lines.extend(keys(options).iter().map(|key| format!("IdentityFile {}", path(key))));
        lines.push(format!("Host * !{}", options.bare_alias()));
        lines.extend(default_keys().iter().map(|key| format!("IdentityFile {}", path(key))));
    }
    // A line break in a path must not start a line of its own.
    lines.iter().map(|line| line.replace(['\n', '\r'], "?") + "\n").collect()
}

fn keys(options: &SshOptions) -> Vec<PathBuf> {
    if options.key_files.is_empty() { default_keys() } else { options.key_files.clone() }
}

fn family(family: AddressFamily) -> &'static str {
    match family {
        AddressFamily::Any => "any",
        AddressFamily::V4 => "inet",
        AddressFamily::V6 => "inet6",
    }
}

fn policy(policy: HostKeyPolicy) -> &'static str {
    match policy {
        HostKeyPolicy::Ask => "ask",
        HostKeyPolicy::Strict => "yes",
        HostKeyPolicy::AcceptNew => "accept-new",
        HostKeyPolicy::Off => "no",
    }
}

fn paths(files: &[PathBuf], spell: fn(&Path) -> String) -> String {
    if files.is_empty() {
        "/dev/null".to_owned()
    } else {
        files.iter().map(|it| spell(it)).collect::<Vec<_>>().join(" ")
    }
}

/// Spells a path for an option that takes tokens.
fn path(path: &Path) -> String {
    quoted(path).replace('%', "%%")
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

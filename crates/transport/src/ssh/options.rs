use std::path::PathBuf;
use std::time::Duration;

use crate::Secret;

/// What to do with a host key that the known-hosts files do not vouch for. A revoked key is always refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HostKeyPolicy {
    #[default]
    Strict,
    /// Record the key of a new host; refuse a changed one.
    AcceptNew,
    /// Record the key of a new host; go on with a changed one, but send that host no password.
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginMethod {
    PublicKey,
    Password,
    KeyboardInteractive,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressFamily {
    #[default]
    Any,
    V4,
    V6,
}

/// How to reach one host. [`SshOptions::apply`] sets these from OpenSSH's spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshOptions {
    pub host: String,
    pub port: u16,
    pub address_family: AddressFamily,
    pub user: String,
    /// Tried in order, each after its `-cert.pub` if there is one. With none, the usual keys in `~/.ssh` are tried.
    pub key_files: Vec<PathBuf>,
    pub passphrase: Option<Secret>,
    /// Also answers a keyboard-interactive login.
    pub password: Option<Secret>,
    /// The agent's socket.
    pub agent: Option<PathBuf>,
    /// Ask the agent only for the keys in `key_files`.
    pub identities_only: bool,
    /// The ways to log in, in order.
    pub methods: Vec<LoginMethod>,
    /// For everything from resolving the name to being logged in.
    pub timeout: Duration,
    /// How long the host may be silent before it is probed; `None` never probes.
    pub keepalive: Option<Duration>,
    /// How many probes may go unanswered before the connection counts as lost.
    pub keepalive_count: usize,
    pub host_key_policy: HostKeyPolicy,
    /// The name to look up in the known-hosts files, in place of the host and port.
    pub host_key_alias: Option<String>,
    /// New keys go into the first.
    pub known_hosts_files: Vec<PathBuf>,
    pub global_known_hosts_files: Vec<PathBuf>,
    /// Record new hosts under hashed names.
    pub hash_known_hosts: bool,
}

impl SshOptions {
    /// OpenSSH's defaults, with strict host keys, a timeout of 60 s and keepalive.
    pub fn new(host: impl Into<String>, user: impl Into<String>) -> Self {
        Self {
            host: host.into(),
            port: 22,
            address_family: AddressFamily::Any,
            user: user.into(),
            key_files: Vec::new(),
            passphrase: None,
            password: None,
            agent: agent_from_env("SSH_AUTH_SOCK"),
            identities_only: false,
            methods: vec![LoginMethod::PublicKey, LoginMethod::Password, LoginMethod::KeyboardInteractive],
            timeout: Duration::from_secs(60),
            keepalive: Some(Duration::from_secs(15)),
            keepalive_count: 4,
            host_key_policy: HostKeyPolicy::Strict,
            host_key_alias: None,
            known_hosts_files: in_ssh_folder(&["known_hosts", "known_hosts2"]),
            global_known_hosts_files: vec!["/etc/ssh/ssh_known_hosts".into(), "/etc/ssh/ssh_known_hosts2".into()],
            hash_known_hosts: false,
        }
    }

    /// The host without the brackets that people put around an IPv6 address.
    pub(super) fn bare_host(&self) -> &str {
        self.host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(&self.host)
    }

    /// The host and port, for messages.
    pub(super) fn address(&self) -> String {
        format!("{} port {}", self.bare_host(), self.port)
    }
}

pub(super) fn agent_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|socket| !socket.is_empty()).map(PathBuf::from)
}

pub(super) fn in_ssh_folder(names: &[&str]) -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    names.iter().map(|name| home.join(".ssh").join(name)).collect()
}

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::algorithms::Algorithms;
use super::option_values::{expand, hop};
use crate::{OptionError, Secret};

/// What to do with a host key that the known-hosts files do not vouch for. A revoked key is always refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HostKeyPolicy {
    /// Ask about a new host if the [`Connector`](super::Connector) can, and else refuse it.
    #[default]
    Ask,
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proxy {
    /// `[user@]host[:port]`, or several separated by commas.
    Jump(String),
    /// A shell command, with OpenSSH's `%` tokens.
    Command(String),
}

/// A port on the host that leads to `host` and `port`, as seen from here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteForward {
    pub listen_address: String,
    pub listen_port: u16,
    pub host: String,
    pub port: u16,
}

/// How to reach one host. [`SshOptions::apply`] sets these from OpenSSH's spelling.
///
/// On connecting, `config_files` fill in what is still as [`SshOptions::new`] left it and was never applied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshOptions {
    pub host: String,
    pub port: u16,
    pub address_family: AddressFamily,
    pub user: String,
    /// Tried in order, each after its `-cert.pub` if there is one. With none, the usual keys in `~/.ssh` are tried.
    pub key_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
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
    pub proxy: Option<Proxy>,
    pub forward_agent: bool,
    pub remote_forwards: Vec<RemoteForward>,
    /// Fail, and not just warn, if the host will not listen on a forwarded port.
    pub forwards_must_work: bool,
    /// Offered to the host, whose sshd decides which to take.
    pub environment: Vec<(String, String)>,
    /// ssh_config files, the one that prevails first.
    pub config_files: Vec<PathBuf>,
    /// The host's name before any `HostName`.
    pub(super) alias: String,
    pub(super) algorithms: Algorithms,
    /// The options that have been applied, in lower case.
    pub(super) given: BTreeSet<String>,
    /// Paths with `%` tokens, and the options that they are for. They wait until the host, port and user are final.
    pub(super) templates: Vec<(String, String)>,
}

impl SshOptions {
    /// OpenSSH's defaults, with a timeout of 60 s and keepalive.
    pub fn new(host: impl Into<String>, user: impl Into<String>) -> Self {
        let host = host.into();
        Self {
            alias: host.clone(),
            host,
            port: 22,
            address_family: AddressFamily::Any,
            user: user.into(),
            key_files: Vec::new(),
            certificate_files: Vec::new(),
            passphrase: None,
            password: None,
            agent: agent_from_env("SSH_AUTH_SOCK"),
            identities_only: false,
            methods: vec![LoginMethod::PublicKey, LoginMethod::Password, LoginMethod::KeyboardInteractive],
            timeout: Duration::from_secs(60),
            keepalive: Some(Duration::from_secs(15)),
            keepalive_count: 4,
            host_key_policy: HostKeyPolicy::Ask,
            host_key_alias: None,
            known_hosts_files: in_ssh_folder(&["known_hosts", "known_hosts2"]),
            global_known_hosts_files: vec!["/etc/ssh/ssh_known_hosts".into(), "/etc/ssh/ssh_known_hosts2".into()],
            hash_known_hosts: false,
            proxy: None,
            forward_agent: false,
            remote_forwards: Vec::new(),
            forwards_must_work: false,
            environment: Vec::new(),
            config_files: [in_ssh_folder(&["config"]), vec!["/etc/ssh/ssh_config".into()]].concat(),
            algorithms: Algorithms::default(),
            given: BTreeSet::new(),
            templates: Vec::new(),
        }
    }

    pub(super) fn was_given(&self, key: &str) -> bool {
        self.given.contains(key)
    }

    /// Keeps ssh_config from overriding the fields that were set directly.
    pub(super) fn pin_what_was_set(&mut self) {
        let fresh = Self::new(&self.alias, "");
        let changed = [
            ("user", true),
            ("port", self.port != fresh.port),
            ("connecttimeout", self.timeout != fresh.timeout),
            ("serveraliveinterval", self.keepalive != fresh.keepalive),
            ("serveralivecountmax", self.keepalive_count != fresh.keepalive_count),
            ("identitiesonly", self.identities_only),
            ("identityagent", self.agent != fresh.agent),
            ("stricthostkeychecking", self.host_key_policy != fresh.host_key_policy),
            ("userknownhostsfile", self.known_hosts_files != fresh.known_hosts_files),
            ("globalknownhostsfile", self.global_known_hosts_files != fresh.global_known_hosts_files),
            ("proxyjump", self.proxy.is_some()),
        ];
        self.given.extend(changed.iter().filter(|(_, changed)| *changed).map(|(key, _)| (*key).to_owned()));
    }

    /// The last of `hops`, reached through those before it.
    pub(super) fn jump_host(&self, hops: &str) -> Result<Self, OptionError> {
        let bad = |expected| OptionError::BadValue { key: "ProxyJump".to_owned(), value: hops.to_owned(), expected };
        let hops = expand(hops, self).map_err(bad)?;
        let (earlier, last) = hops.rsplit_once(',').map_or((None, &*hops), |(earlier, last)| (Some(earlier), last));
        let (user, host, port) = hop(last).map_err(bad)?;
        let mut jump = Self::new(host, local_user().unwrap_or_else(|| self.user.clone()));
        jump.config_files.clone_from(&self.config_files);
        let given = [("User", user), ("Port", port), ("ProxyJump", earlier)];
        for (key, value) in given.iter().filter_map(|(key, value)| Some((key, (*value)?))) {
            jump.apply(&format!("{key}={value}"))?;
        }
        Ok(jump)
    }

    /// Lets a jump host use its target's keys and known hosts after its own, but never its password.
    pub(super) fn borrow_from(&mut self, target: &Self) {
        if self.key_files.is_empty() {
            self.key_files = default_keys();
        }
        if !self.identities_only {
            let more: Vec<_> = target.key_files.iter().filter(|key| !self.key_files.contains(key)).cloned().collect();
            self.key_files.extend(more);
        }
        self.passphrase.clone_from(&target.passphrase);
        if !self.was_given("identityagent") {
            self.agent.clone_from(&target.agent);
        }
        if !self.was_given("userknownhostsfile") {
            self.known_hosts_files.splice(..0, target.known_hosts_files.iter().cloned());
        }
        if !self.was_given("stricthostkeychecking") {
            self.host_key_policy = target.host_key_policy;
        }
        if !self.was_given("connecttimeout") {
            self.timeout = target.timeout;
        }
        self.remote_forwards.clear();
        self.forward_agent = false;
    }

    /// A ProxyCommand with its tokens filled in.
    pub(super) fn command_line(&self, command: &str) -> Result<String, OptionError> {
        self.check_names()?;
        let bad =
            |expected| OptionError::BadValue { key: "ProxyCommand".to_owned(), value: command.to_owned(), expected };
        expand(command, self).map_err(bad)
    }

    /// Names come from rosters, and a token may stand inside any kind of quotes, so no quoting could make them safe.
    pub(super) fn check_names(&self) -> Result<(), OptionError> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.:@%+/=,".contains(c);
        let alias = self.alias.trim_matches(['[', ']']);
        let names = [alias, self.bare_host(), &self.user, self.host_key_alias.as_deref().unwrap_or_default()];
        match names.into_iter().find(|name| name.starts_with('-') || !name.chars().all(is_plain)) {
            Some(name) => Err(OptionError::UnsafeName(name.to_owned())),
            None => Ok(()),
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

pub(super) fn local_user() -> Option<String> {
    std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).ok()
}

/// The keys in `~/.ssh` that OpenSSH would try.
pub fn default_keys() -> Vec<PathBuf> {
    in_ssh_folder(&["id_ed25519", "id_ecdsa", "id_rsa"]).into_iter().filter(|path| path.exists()).collect()
}

fn in_ssh_folder(names: &[&str]) -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    names.iter().map(|name| home.join(".ssh").join(name)).collect()
}

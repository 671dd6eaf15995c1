//! Options as `ssh -o` spells them.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::options::{AddressFamily, HostKeyPolicy, LoginMethod, SshOptions, agent_from_env};
use crate::OptionError;

/// Options that change nothing about which host is trusted, who logs in, or what runs.
const NO_BEARING: &[&str] = &[
    "addkeystoagent",
    "batchmode",
    "checkhostip",
    "clearallforwardings",
    "compression",
    "compressionlevel",
    "connectionattempts",
    "controlmaster",
    "controlpath",
    "controlpersist",
    "escapechar",
    "exitonforwardfailure",
    "fingerprinthash",
    "forwardx11trusted",
    "gssapidelegatecredentials",
    "ignoreunknown",
    "ipqos",
    "loglevel",
    "numberofpasswordprompts",
    "protocol",
    "syslogfacility",
    "tcpkeepalive",
    "updatehostkeys",
    "usekeychain",
    "useroaming",
    "visualhostkey",
    "warnweakcrypto",
];

/// Features that are not there, so that turning them off is all that can be honoured.
const ONLY_OFF: &[&str] = &[
    "canonicalizehostname",
    "forwardagent",
    "forwardx11",
    "gssapiauthentication",
    "gssapikeyexchange",
    "hostbasedauthentication",
    "nohostauthenticationforlocalhost",
    "permitlocalcommand",
    "proxycommand",
    "proxyjump",
    "remotecommand",
    "requesttty",
    "tunnel",
    "verifyhostkeydns",
];

/// Parsers say what they expected when they fail.
type Parsed<T> = Result<T, &'static str>;

impl SshOptions {
    /// Applies one `Key=Value` or `Key Value`, over whatever was set before.
    pub fn apply(&mut self, option: &str) -> Result<(), OptionError> {
        let (key, value) = split(option).ok_or_else(|| OptionError::NoValue(option.to_owned()))?;
        match self.set(&key.to_ascii_lowercase(), value) {
            Ok(true) => Ok(()),
            Ok(false) => Err(OptionError::Unsupported(key.to_owned())),
            Err(expected) => Err(OptionError::BadValue { key: key.to_owned(), value: value.to_owned(), expected }),
        }
    }

    /// Says whether the option could be honoured.
    fn set(&mut self, key: &str, raw: &str) -> Parsed<bool> {
        let value = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(raw);
        let word = value.to_ascii_lowercase();
        match key {
            "hostname" => self.host = value.replace("%h", &self.host),
            "port" => self.port = number(value).ok().filter(|&port| port > 0).ok_or("a port from 1 to 65535")?,
            "addressfamily" => self.address_family = address_family(&word)?,
            "user" => self.user = value.to_owned(),
            "identityfile" if word == "none" => {}
            "identityfile" => self.key_files.push(self.path(value)?),
            "identitiesonly" => self.identities_only = flag(&word)?,
            "identityagent" => self.agent = self.agent_socket(value)?,
            "pubkeyauthentication" => self.allow(LoginMethod::PublicKey, flag(&word)?),
            "passwordauthentication" => self.allow(LoginMethod::Password, flag(&word)?),
            "kbdinteractiveauthentication" | "challengeresponseauthentication" => {
                self.allow(LoginMethod::KeyboardInteractive, flag(&word)?);
            }
            "preferredauthentications" => self.methods = methods(&word)?,
            "connecttimeout" => self.timeout = duration(&word)?.unwrap_or(self.timeout),
            "serveraliveinterval" => self.keepalive = duration(&word)?,
            "serveralivecountmax" => self.keepalive_count = number(value)?,
            "stricthostkeychecking" => self.host_key_policy = policy(&word)?,
            "hostkeyalias" => self.host_key_alias = Some(value.to_owned()),
            "userknownhostsfile" => self.known_hosts_files = self.paths(raw)?,
            "globalknownhostsfile" => self.global_known_hosts_files = self.paths(raw)?,
            "hashknownhosts" => self.hash_known_hosts = flag(&word)?,
            // Old RSA signatures are already the last resort.
            "hostkeyalgorithms" | "pubkeyacceptedalgorithms" | "pubkeyacceptedkeytypes" => {
                return Ok(word == "+ssh-rsa");
            }
            _ if ONLY_OFF.contains(&key) => return Ok(matches!(word.as_str(), "no" | "false" | "none")),
            _ => return Ok(NO_BEARING.contains(&key)),
        }
        Ok(true)
    }

    fn allow(&mut self, method: LoginMethod, allowed: bool) {
        if !allowed {
            self.methods.retain(|&other| other != method);
        } else if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    fn agent_socket(&self, value: &str) -> Parsed<Option<PathBuf>> {
        Ok(match (value, value.strip_prefix('$')) {
            ("none", _) => None,
            ("SSH_AUTH_SOCK", _) => agent_from_env(value),
            (_, Some(variable)) => agent_from_env(variable.trim_matches(['{', '}'])),
            _ => Some(self.path(value)?),
        })
    }

    /// Paths separated by blanks, where double quotes keep one together.
    fn paths(&self, value: &str) -> Parsed<Vec<PathBuf>> {
        let words = value.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        words.filter(|&word| word != "none").map(|word| self.path(word)).collect()
    }

    fn path(&self, value: &str) -> Parsed<PathBuf> {
        let home = || std::env::home_dir().ok_or("a full path, as there is no home folder");
        let (mut path, rest) = match value.strip_prefix('~') {
            Some(rest) if rest.starts_with('/') => (home()?.into_os_string(), rest),
            Some(_) => return Err("a path that starts with ~/ or has no ~"),
            None => (Default::default(), value),
        };
        let mut chars = rest.chars();
        while let Some(c) = chars.next() {
            match if c == '%' { chars.next() } else { Some('%') } {
                Some('%') => path.push(c.to_string()),
                Some('d') => path.push(home()?),
                Some('h') => path.push(self.bare_host()),
                Some('p') => path.push(self.port.to_string()),
                Some('r') => path.push(&self.user),
                _ => return Err("a path with no tokens but %d, %h, %p, %r and %%"),
            }
        }
        Ok(path.into())
    }
}

fn split(option: &str) -> Option<(&str, &str)> {
    let option = option.trim();
    let (key, rest) = option.split_at(option.find(|c: char| c == '=' || c.is_whitespace())?);
    let rest = rest.trim_start();
    let value = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    (!value.is_empty()).then_some((key, value))
}

fn flag(word: &str) -> Parsed<bool> {
    match word {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => Err("yes or no"),
    }
}

fn number<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| "a whole number")
}

/// `90`, `90s` or `1m30s`; zero and `none` turn the feature off.
fn duration(word: &str) -> Parsed<Option<Duration>> {
    const UNITS: [(char, u64); 3] = [('s', 1), ('m', 60), ('h', 3600)];
    if word == "none" {
        return Ok(None);
    }
    let mut seconds = 0;
    for part in word.split_inclusive(char::is_alphabetic) {
        let unit = UNITS.iter().find_map(|&(unit, scale)| Some((part.strip_suffix(unit)?, scale)));
        let (count, scale) = unit.unwrap_or((part, 1));
        seconds += u64::from(number::<u32>(count).map_err(|_| "a time such as 30 or 2m")?) * scale;
    }
    Ok((seconds > 0).then(|| Duration::from_secs(seconds)))
}

fn address_family(word: &str) -> Parsed<AddressFamily> {
    match word {
        "any" => Ok(AddressFamily::Any),
        "inet" => Ok(AddressFamily::V4),
        "inet6" => Ok(AddressFamily::V6),
        _ => Err("any, inet or inet6"),
    }
}

fn policy(word: &str) -> Parsed<HostKeyPolicy> {
    match word {
        "yes" | "true" | "ask" => Ok(HostKeyPolicy::Strict),
        "accept-new" => Ok(HostKeyPolicy::AcceptNew),
        "no" | "false" | "off" => Ok(HostKeyPolicy::Off),
        _ => Err("yes, accept-new or no"),
    }
}

fn methods(list: &str) -> Parsed<Vec<LoginMethod>> {
    let known = list.split(',').filter_map(|name| match name.trim() {
        "publickey" => Some(LoginMethod::PublicKey),
        "password" => Some(LoginMethod::Password),
        "keyboard-interactive" => Some(LoginMethod::KeyboardInteractive),
        _ => None,
    });
    Some(known.collect::<Vec<_>>())
        .filter(|methods| !methods.is_empty())
        .ok_or("a list with publickey, password or keyboard-interactive")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(list: &[&str]) -> Result<SshOptions, OptionError> {
        let mut options = SshOptions::new("web", "deploy");
        list.iter().try_for_each(|option| options.apply(option))?;
        Ok(options)
    }

    #[test]
    fn takes_each_spelling() {
        let options = applied(&[
            "port 2222",
            " ConnectTimeout = 1m30s ",
            "StrictHostKeyChecking=accept-new",
            r#"UserKnownHostsFile=/a/%r@%h:%p "/b c/100%%""#,
            "ServerAliveInterval=0",
            "PasswordAuthentication=no",
        ])
        .unwrap();
        assert_eq!((options.port, options.timeout, options.keepalive), (2222, Duration::from_secs(90), None));
        assert_eq!(options.host_key_policy, HostKeyPolicy::AcceptNew);
        assert_eq!(options.known_hosts_files, ["/a/deploy@web:2222", "/b c/100%"].map(PathBuf::from));
        assert_eq!(options.methods, [LoginMethod::PublicKey, LoginMethod::KeyboardInteractive]);
    }

    #[test]
    fn options_without_bearing_change_nothing() {
        assert_eq!(applied(&["ControlMaster=auto", "ForwardAgent=no", "ProxyJump=none"]), applied(&[]));
    }

    #[test]
    fn refuses_by_name() {
        let message = |option| applied(&[option]).unwrap_err().to_string();
        assert_eq!(message("ProxyCommand=nc %h %p"), r#"the SSH option "ProxyCommand" is not supported; remove it"#);
        assert_eq!(message("Port=0"), r#"the SSH option Port takes a port from 1 to 65535, not "0""#);
        assert_eq!(message("User="), r#"the SSH option "User=" has no value; write it as Key=Value"#);
    }
}

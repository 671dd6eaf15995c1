//! Options as `ssh -o` spells them.

use std::path::PathBuf;

use super::known_hosts::matches;
use super::option_values::{
    Parsed, address_family, duration, expand, flag, hop, methods, number, policy, port, remote_forward, split,
    variables, words,
};
use super::options::{LoginMethod, Proxy, SshOptions, agent_from_env};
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
    "fingerprinthash",
    "forwardx11trusted",
    "gssapidelegatecredentials",
    "ignoreunknown",
    "ipqos",
    "loglevel",
    "numberofpasswordprompts",
    "protocol",
    "pubkeyacceptedalgorithms",
    "pubkeyacceptedkeytypes",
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
    "forwardx11",
    "gssapiauthentication",
    "gssapikeyexchange",
    "hostbasedauthentication",
    "nohostauthenticationforlocalhost",
    "permitlocalcommand",
    "proxyusefdpass",
    "remotecommand",
    "requesttty",
    "tunnel",
    "verifyhostkeydns",
];

/// An ssh_config also serves interactive logins, so what we lack is passed over there, except for these.
const DECISIVE: &[&str] = &["bindaddress", "bindinterface", "knownhostscommand", "proxyusefdpass", "revokedhostkeys"];

/// Options that add to what was there.
const CUMULATIVE: &[&str] = &["certificatefile", "identityfile", "remoteforward", "sendenv", "setenv"];

impl SshOptions {
    /// Applies one `Key=Value` or `Key Value`, over whatever was set before.
    pub fn apply(&mut self, option: &str) -> Result<(), OptionError> {
        let (key, value) = split(unquote(option.trim())).ok_or_else(|| OptionError::NoValue(option.to_owned()))?;
        let lower = key.to_ascii_lowercase();
        match self.set(&lower, value) {
            Ok(true) => {}
            Ok(false) => return Err(OptionError::Unsupported(key.to_owned())),
            Err(expected) => {
                return Err(OptionError::BadValue { key: key.to_owned(), value: value.to_owned(), expected });
            }
        }
        self.given.insert(slot_of(&lower).to_owned());
        Ok(())
    }

    /// Takes from an ssh_config what has not been given yet.
    pub(super) fn fill_in(&mut self, settings: &[(String, String)]) -> Result<(), OptionError> {
        for (key, value) in settings {
            let is_new = !self.was_given(slot_of(key)) || CUMULATIVE.contains(&key.as_str());
            // Zero is OpenSSH's default, not a wish to wait for a dead host for ever.
            if !is_new || (key == "serveraliveinterval" && value == "0") {
                continue;
            }
            match self.apply(&format!("{key}={value}")) {
                Err(OptionError::Unsupported(_)) if !DECISIVE.contains(&key.as_str()) => {}
                Err(OptionError::BadValue { .. })
                    if ["remoteforward", "forwardagent", "setenv"].contains(&key.as_str()) =>
                {
                    tracing::info!("passing over `{key} {value}` in ssh_config");
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    pub(super) fn expand_paths(&mut self) -> Result<(), OptionError> {
        for (key, template) in std::mem::take(&mut self.templates) {
            match expand(&template, self) {
                Ok(path) => self.add_path(&key, path.into()),
                Err(expected) => return Err(OptionError::BadValue { key, value: template, expected }),
            }
        }
        Ok(())
    }

    /// Says whether the option could be honoured.
    fn set(&mut self, key: &str, raw: &str) -> Parsed<bool> {
        let value = unquote(raw);
        let word = value.to_ascii_lowercase();
        match key {
            "hostname" => self.host = value.replace("%h", &self.alias),
            "port" => self.port = port(value)?,
            "addressfamily" => self.address_family = address_family(&word)?,
            "user" => self.user = value.to_owned(),
            "identityfile" | "certificatefile" => self.add_template(key, value)?,
            "identitiesonly" => self.identities_only = flag(&word)?,
            "identityagent" => self.set_agent(value)?,
            "pubkeyauthentication" => self.allow(LoginMethod::PublicKey, word.ends_with("bound") || flag(&word)?),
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
            "userknownhostsfile" | "globalknownhostsfile" => self.set_known_hosts(key, raw)?,
            "hashknownhosts" => self.hash_known_hosts = flag(&word)?,
            "kexalgorithms" | "hostkeyalgorithms" | "ciphers" | "macs" => self.set_algorithms(key, word)?,
            "proxyjump" | "proxycommand" if word == "none" => self.proxy = None,
            "proxyjump" => {
                value.split(',').try_for_each(|one| hop(one).map(drop))?;
                self.proxy = Some(Proxy::Jump(value.to_owned()));
            }
            "proxycommand" => self.proxy = Some(Proxy::Command(value.to_owned())),
            "forwardagent" => self.forward_agent = flag(&word)?,
            "remoteforward" => self.remote_forwards.push(remote_forward(value)?),
            "exitonforwardfailure" => self.forwards_must_work = flag(&word)?,
            "setenv" => self.environment.extend(variables(raw)?),
            "sendenv" => {
                let all =
                    std::env::vars_os().filter_map(|(name, text)| name.into_string().ok().zip(text.into_string().ok()));
                self.environment.extend(all.filter(|(name, _)| words(raw).any(|pattern| matches(pattern, name))));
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

    fn set_algorithms(&mut self, key: &str, list: String) -> Parsed<()> {
        let algorithms = &mut self.algorithms;
        *match key {
            "kexalgorithms" => &mut algorithms.kex,
            "hostkeyalgorithms" => &mut algorithms.host_key,
            "ciphers" => &mut algorithms.cipher,
            _ => &mut algorithms.mac,
        } = Some(list);
        algorithms.are_usable().then_some(()).ok_or("a list with at least one algorithm that brine has")
    }

    fn set_agent(&mut self, value: &str) -> Parsed<()> {
        self.templates.retain(|(key, _)| key != "identityagent");
        match (value, value.strip_prefix('$')) {
            ("none", _) => self.agent = None,
            ("SSH_AUTH_SOCK", _) => self.agent = agent_from_env(value),
            (_, Some(variable)) => self.agent = agent_from_env(variable.trim_matches(['{', '}'])),
            _ => self.add_template("identityagent", value)?,
        }
        Ok(())
    }

    fn set_known_hosts(&mut self, key: &str, files: &str) -> Parsed<()> {
        self.templates.retain(|(other, _)| other != key);
        if key == "userknownhostsfile" { &mut self.known_hosts_files } else { &mut self.global_known_hosts_files }
            .clear();
        words(files).try_for_each(|file| self.add_template(key, file))
    }

    fn add_template(&mut self, key: &str, value: &str) -> Parsed<()> {
        let template = match value.strip_prefix('~') {
            Some(rest) if rest.starts_with('/') => format!("%d{rest}"),
            Some(_) => return Err("a path that starts with ~/ or has no ~"),
            None if value == "none" => return Ok(()),
            None => value.to_owned(),
        };
        expand(&template, self)?;
        self.templates.push((key.to_owned(), template));
        Ok(())
    }

    fn add_path(&mut self, key: &str, path: PathBuf) {
        match key {
            "identityfile" if self.key_files.contains(&path) => {}
            "identityfile" => self.key_files.push(path),
            "certificatefile" => self.certificate_files.push(path),
            "identityagent" => self.agent = Some(path),
            "userknownhostsfile" => self.known_hosts_files.push(path),
            _ => self.global_known_hosts_files.push(path),
        }
    }
}

/// The two kinds of proxy exclude each other.
fn slot_of(key: &str) -> &str {
    if key == "proxycommand" { "proxyjump" } else { key }
}

/// Salt splits options as a shell would, so rosters put quotes around a whole option or a whole value.
fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::HostKeyPolicy;

    fn applied(list: &[&str]) -> Result<SshOptions, OptionError> {
        let mut options = SshOptions::new("web", "deploy");
        list.iter().try_for_each(|option| options.apply(option))?;
        options.expand_paths()?;
        options.given.clear();
        Ok(options)
    }

    #[test]
    fn takes_each_spelling() {
        let options = applied(&[
            "'port 2222'",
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
        assert_eq!(message("LocalForward=1 a:2"), r#"the SSH option "LocalForward" is not supported; remove it"#);
        assert_eq!(message("Port=0"), r#"the SSH option Port takes a port from 1 to 65535, not "0""#);
        assert_eq!(message("User="), r#"the SSH option "User=" has no value; write it as Key=Value"#);
    }
}

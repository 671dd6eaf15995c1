//! Applies options as `ssh -o` and ssh_config spell them.

use std::path::PathBuf;

use super::keywords::{self, Handling};
use super::known_hosts::matches;
use super::option_values::{
    LoginMethod, Parsed, address_family, duration, flag, hop, methods, number, policy, port, rekey_limit,
    remote_forward, several_options, split, unquote, variables, words,
};
use super::options::{Proxy, SshOptions, agent_from_env};
use super::tokens::{expand, expand_path, local_user};
use crate::OptionError;

/// These options add to what was there.
const CUMULATIVE: &[&str] = &["certificatefile", "identityfile", "remoteforward", "sendenv", "setenv"];
/// In these options, quotes keep each item of a list together.
const LISTS: &[&str] = &["globalknownhostsfile", "sendenv", "setenv", "userknownhostsfile"];

/// Says which client acts on an option.
enum Taken {
    /// A field holds it, from which both clients read.
    InField,
    /// The built-in client acts on it, and the system's `ssh` is given its text.
    ByBoth,
    Otherwise(Handling),
}

impl SshOptions {
    /// Applies an item of the user's `ssh_options`. Salt puts that after `-o` on a command line, so it may hold more.
    pub fn apply_item(&mut self, item: &str) -> Result<(), OptionError> {
        several_options(item).unwrap_or_else(|| vec![item.to_owned()]).iter().rev().try_for_each(|one| self.apply(one))
    }

    /// Applies one `Key=Value` or `Key Value`, over whatever was set before. It may be quoted for a shell.
    pub fn apply(&mut self, option: &str) -> Result<(), OptionError> {
        let unquoted = unquote(option.trim());
        let (key, value) = split(&unquoted).ok_or_else(|| OptionError::NoValue(option.to_owned()))?;
        let is_list = LISTS.contains(&key.to_ascii_lowercase().as_str());
        self.take(key, &if is_list { value.into() } else { unquote(value) }, true)
    }

    /// Takes from an ssh_config what has not been given yet.
    pub(super) fn fill_in(&mut self, settings: &[(String, String)]) -> Result<(), OptionError> {
        for (key, value) in settings {
            self.in_config.insert(key.clone());
            let is_new = !self.was_given(slot_of(key)) || CUMULATIVE.contains(&key.as_str());
            // Zero is OpenSSH's default, not a wish to wait for a dead host for ever.
            if is_new && (key != "serveraliveinterval" || value != "0") {
                let keeps_quotes = LISTS.contains(&key.as_str()) || key == "proxycommand";
                self.take(key, &if keeps_quotes { value.into() } else { unquote(value) }, false)?;
            }
        }
        Ok(())
    }

    /// Does what had to wait until every option was known.
    pub(super) fn finish(&mut self) -> Result<(), OptionError> {
        for (key, template) in std::mem::take(&mut self.templates) {
            match expand_path(&template, self) {
                Ok(path) => self.add_path(&key, path),
                Err(expected) => return Err(OptionError::BadValue { key, value: template, expected }),
            }
        }
        if self.clears_forwards {
            self.remote_forwards.clear();
        }
        if self.gssapi && self.delegates_credentials {
            self.hand_over("GSSAPIDelegateCredentials");
        }
        Ok(())
    }

    /// Returns the last of `hops`, reached through those before it.
    pub(super) fn jump_host(&self, hops: &str) -> Result<Self, OptionError> {
        let bad = |expected| OptionError::BadValue { key: "ProxyJump".to_owned(), value: hops.to_owned(), expected };
        let hops = expand(hops, self).map_err(bad)?;
        let (earlier, last) = hops.rsplit_once(',').map_or((None, &*hops), |(earlier, last)| (Some(earlier), last));
        let (user, host, port) = hop(last).map_err(bad)?;
        let mut jump = Self::new(host, local_user().unwrap_or_else(|| self.user.clone()));
        jump.config_files.clone_from(&self.config_files);
        let given = [("User", user), ("Port", port), ("ProxyJump", earlier)];
        for (key, value) in given.iter().filter_map(|(key, value)| Some((key, (*value)?))) {
            jump.take(key, value, true)?;
        }
        Ok(jump)
    }

    /// Returns a ProxyCommand with its tokens filled in.
    pub(super) fn command_line(&self, command: &str) -> Result<String, OptionError> {
        self.check_names()?;
        let bad =
            |expected| OptionError::BadValue { key: "ProxyCommand".to_owned(), value: command.to_owned(), expected };
        expand(command, self).map_err(bad)
    }

    /// `is_for_job` is false for a line of ssh_config, which the system's `ssh` reads by itself.
    fn take(&mut self, spelling: &str, value: &str, is_for_job: bool) -> Result<(), OptionError> {
        let lower = spelling.to_ascii_lowercase();
        let key = keywords::current_name(&lower);
        let bad = |expected| OptionError::BadValue { key: spelling.to_owned(), value: value.to_owned(), expected };
        let taken = self.set(key, value).map_err(bad)?;
        let is_ignored = self.ignored_keywords.split(',').any(|pattern| matches(pattern, key));
        match taken {
            Taken::Otherwise(Handling::System) if !is_ignored => self.hand_over(spelling),
            Taken::Otherwise(Handling::SystemIfGiven) if is_for_job => self.hand_over(spelling),
            _ => {}
        }
        if is_for_job && !matches!(taken, Taken::InField) && !keywords::is_withheld(key) {
            self.passed_on.push(format!("{spelling}={value}"));
        }
        if key == "ignoreunknown" {
            self.ignored_keywords = value.to_owned();
        }
        self.user_reaches_shell |= (key.ends_with("command") || key == "proxyjump") && value.contains("%r");
        self.given.insert(slot_of(key).to_owned());
        Ok(())
    }

    fn hand_over(&mut self, option: &str) {
        self.needs_system_ssh.get_or_insert_with(|| format!("the option {option}"));
    }

    fn set(&mut self, key: &str, value: &str) -> Parsed<Taken> {
        let word = value.to_ascii_lowercase();
        match key {
            "port" => self.port = port(value)?,
            "addressfamily" => self.address_family = address_family(&word)?,
            "user" => self.user = value.to_owned(),
            "identityfile" | "certificatefile" => self.add_template(key, value)?,
            "identitiesonly" => self.identities_only = flag(&word)?,
            "identityagent" => self.set_agent(value)?,
            "passwordauthentication" => self.allow(LoginMethod::Password, flag(&word)?),
            "kbdinteractiveauthentication" => self.allow(LoginMethod::KeyboardInteractive, flag(&word)?),
            "connecttimeout" => self.timeout = duration(&word)?.unwrap_or(self.timeout),
            "connectionattempts" => self.connection_attempts = number(value)?,
            "serveraliveinterval" => self.keepalive = duration(&word)?,
            "serveralivecountmax" => self.keepalive_count = number(value)?,
            "stricthostkeychecking" => self.host_key_policy = policy(&word)?,
            "hostkeyalias" => self.host_key_alias = Some(value.to_owned()),
            "userknownhostsfile" | "globalknownhostsfile" => self.set_known_hosts(key, value)?,
            "hashknownhosts" => self.hash_known_hosts = flag(&word)?,
            "proxyjump" | "proxycommand" if word == "none" => self.proxy = None,
            "proxyjump" => {
                value.split(',').try_for_each(|one| hop(one).map(drop))?;
                self.proxy = Some(Proxy::Jump(value.to_owned()));
            }
            "proxycommand" => self.proxy = Some(Proxy::Command(value.to_owned())),
            "remoteforward" => match remote_forward(value) {
                Ok(forward) => self.remote_forwards.push(forward),
                // It may name a socket, ask for SOCKS or leave the port to the host.
                Err(_) => return Ok(Taken::Otherwise(Handling::SystemIfGiven)),
            },
            "exitonforwardfailure" => self.forwards_must_work = flag(&word)?,
            "setenv" => self.environment.extend(variables(value)?),
            "sendenv" => self.send_variables(value),
            _ => return self.set_for_builtin(key, value, word),
        }
        Ok(Taken::InField)
    }

    fn set_for_builtin(&mut self, key: &str, value: &str, word: String) -> Parsed<Taken> {
        const SYSTEM: Parsed<Taken> = Ok(Taken::Otherwise(Handling::System));
        match key {
            "hostname" => self.host = value.replace("%h", &self.alias).replace("%%", "%"),
            "pubkeyauthentication" => self.allow(LoginMethod::PublicKey, word.ends_with("bound") || flag(&word)?),
            "preferredauthentications" => {
                self.methods = methods(&word);
                if self.methods.is_empty() {
                    return SYSTEM;
                }
            }
            "gssapiauthentication" => self.gssapi = flag(&word)?,
            "gssapidelegatecredentials" => self.delegates_credentials = flag(&word)?,
            "forwardagent" => match flag(&word) {
                Ok(is_on) => self.forward_agent = is_on,
                Err(_) => return SYSTEM,
            },
            "clearallforwardings" => self.clears_forwards = flag(&word)?,
            "rekeylimit" => self.rekey_limit = rekey_limit(&word)?,
            "requiredrsasize" => self.least_rsa_bits = number::<u32>(value)?.max(1024),
            "pubkeyacceptedalgorithms" => self.algorithms.user_key = Some(word),
            "casignaturealgorithms" => self.algorithms.authority = Some(word),
            "kexalgorithms" => self.algorithms.kex = Some(word),
            "hostkeyalgorithms" => self.algorithms.host_key = Some(word),
            "ciphers" => self.algorithms.cipher = Some(word),
            "macs" => self.algorithms.mac = Some(word),
            _ => return Ok(Taken::Otherwise(keywords::handling(key, &word))),
        }
        if self.algorithms.are_usable() { Ok(Taken::ByBoth) } else { SYSTEM }
    }

    fn allow(&mut self, method: LoginMethod, allowed: bool) {
        self.forbidden_methods.retain(|&other| other != method);
        self.forbidden_methods.extend((!allowed).then_some(method));
    }

    fn send_variables(&mut self, patterns: &str) {
        for pattern in words(patterns) {
            if let Some(pattern) = pattern.strip_prefix('-') {
                self.environment.retain(|(name, _)| !matches(pattern, name));
                continue;
            }
            let all =
                std::env::vars_os().filter_map(|(name, text)| name.into_string().ok().zip(text.into_string().ok()));
            self.environment.extend(all.filter(|(name, _)| matches(pattern, name)));
        }
    }

    fn set_agent(&mut self, value: &str) -> Parsed<()> {
        self.templates.retain(|(key, _)| key != "identityagent");
        match (value, value.strip_prefix('$').filter(|rest| !rest.contains('/'))) {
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
        words(files.trim_matches('\'')).try_for_each(|file| self.add_template(key, file))
    }

    fn add_template(&mut self, key: &str, value: &str) -> Parsed<()> {
        if value != "none" {
            expand_path(value, self)?;
            self.templates.push((key.to_owned(), value.to_owned()));
        }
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::HostKeyPolicy;

    fn applied(list: &[&str]) -> Result<SshOptions, OptionError> {
        let mut options = SshOptions::new("web", "deploy");
        list.iter().try_for_each(|option| options.apply_item(option))?;
        options.finish()?;
        options.given.clear();
        options.passed_on.clear();
        Ok(options)
    }

    #[test]
    fn takes_each_spelling() {
        let options = applied(&[
            "'port 2222'",
            " ConnectTimeout = 1m30s ",
            "StrictHostKeyChecking=accept-new -o ServerAliveInterval=0",
            r#"UserKnownHostsFile=/a/%r@%h:%p "/b c/100%%""#,
            "PasswordAuthentication=no",
            "PreferredAuthentications=password,publickey",
            r"User=CORP\ann",
        ])
        .unwrap();
        assert_eq!((options.port, options.timeout, options.keepalive), (2222, Duration::from_secs(90), None));
        assert_eq!(options.host_key_policy, HostKeyPolicy::AcceptNew);
        assert_eq!(options.known_hosts_files, [r"/a/CORP\ann@web:2222", "/b c/100%"].map(PathBuf::from));
        assert_eq!(options.allowed_methods().collect::<Vec<_>>(), [LoginMethod::PublicKey]);
    }

    #[test]
    fn a_command_may_be_quoted_for_a_shell() {
        for option in [
            r#"ProxyCommand=ssh -o "A no" gate"#,
            r#"ProxyCommand="ssh -o \"A no\" gate""#,
            r#"ProxyCommand 'ssh -o "A no" gate'"#,
            r#""ProxyCommand=ssh -o \"A no\" gate""#,
            r#"ProxyCommand=ssh\ -o\ \"A\ no\"\ gate"#,
        ] {
            assert_eq!(applied(&[option]).unwrap().proxy, Some(Proxy::Command(r#"ssh -o "A no" gate"#.into())));
        }
    }

    #[test]
    fn a_value_cannot_bring_another_option() {
        let mut options = SshOptions::new("web", "deploy");
        options.apply("User=a -o ProxyCommand=b").unwrap();
        assert_eq!((options.user.as_str(), options.proxy), ("a -o ProxyCommand=b", None));
    }

    #[test]
    fn options_without_bearing_change_nothing() {
        assert_eq!(applied(&["ControlMaster=auto", "ForwardAgent=no", "ProxyJump=none", "Tunnel=no"]), applied(&[]));
    }

    #[test]
    fn refuses_a_bad_value_by_name() {
        let message = |option| applied(&[option]).unwrap_err().to_string();
        assert_eq!(message("Port=0"), r#"the SSH option Port takes a port from 1 to 65535, not "0""#);
        assert_eq!(message("User="), r#"the SSH option "User=" has no value; write it as Key=Value"#);
        assert!(message("IdentityFile=${BRINE_UNSET}/a").contains("only variables that are set"));
    }
}

//! Reads a command line for `ssh`, such as `ansible_ssh_common_args`, as roster keys and `ssh_options`.

use crate::keys::Checked;

/// Each of these flags takes a value, and stands for that option.
const WITH_VALUE: [(char, &str); 11] = [
    ('B', "BindInterface"),
    ('b', "BindAddress"),
    ('c', "Ciphers"),
    ('D', "DynamicForward"),
    ('I', "PKCS11Provider"),
    ('i', "IdentityFile"),
    ('J', "ProxyJump"),
    ('l', "User"),
    ('m', "MACs"),
    ('p', "Port"),
    ('R', "RemoteForward"),
];
const SWITCHES: [(char, &str); 7] = [
    ('4', "AddressFamily=inet"),
    ('6', "AddressFamily=inet6"),
    ('A', "ForwardAgent=yes"),
    ('a', "ForwardAgent=no"),
    ('C', "Compression=yes"),
    ('K', "GSSAPIAuthentication=yes"),
    ('k', "GSSAPIDelegateCredentials=no"),
];
/// These concern only logging, the terminal, X11 and shared connections.
const WITHOUT_BEARING: &str = "2MqTtvXxYy";
const WITHOUT_BEARING_WITH_VALUE: &str = "EeS";

#[derive(Default)]
pub(super) struct SshArguments {
    /// Each is as it would follow `ssh -o`.
    pub options: Vec<String>,
    /// These are roster keys with their values. The first for a key wins.
    pub keys: Vec<(&'static str, String)>,
}

impl SshArguments {
    pub fn read(&mut self, line: &str) -> Checked<()> {
        let mut words = shlex::split(line).ok_or("a quote is not closed")?.into_iter();
        while let Some(word) = words.next() {
            let stray = || "expected only flags of ssh; an option's value needs quotes if it has spaces".to_owned();
            let mut flags = word.strip_prefix('-').ok_or_else(stray)?.chars();
            while let Some(flag) = flags.next() {
                let mut value = || {
                    let attached: String = flags.by_ref().collect();
                    if attached.is_empty() {
                        words.next().ok_or(format!("-{flag} needs a value"))
                    } else {
                        Ok(attached)
                    }
                };
                let find = |table: &[(char, &'static str)]| table.iter().find(|row| row.0 == flag).map(|row| row.1);
                match (flag, find(&WITH_VALUE), find(&SWITCHES)) {
                    ('o', ..) => self.add(value()?),
                    ('F', ..) => self.keys.push(("ssh_config_file", value()?)),
                    (_, Some(option), _) => self.add(format!("{option}={}", value()?)),
                    (_, _, Some(option)) => self.add(option.into()),
                    _ if WITHOUT_BEARING.contains(flag) => {}
                    _ if WITHOUT_BEARING_WITH_VALUE.contains(flag) => drop(value()?),
                    _ => return Err(format!("brine cannot honour ssh's flag -{}", flag.escape_debug())),
                }
            }
        }
        Ok(())
    }

    /// The user and the port become keys, since the config's `ssh_user` and `ssh_port` would overrule an option.
    fn add(&mut self, option: String) {
        let (name, value) = option.split_once(['=', ' ']).unwrap_or_default();
        match ["user", "port"].into_iter().find(|key| key.eq_ignore_ascii_case(name)) {
            Some(key) => self.keys.push((key, value.trim_matches(['=', ' ', '"']).to_owned())),
            None => self.options.push(option),
        }
    }
}

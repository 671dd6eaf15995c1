//! How to reach a host: the roster's word, then the command line's and the config's, then Salt's defaults.

use std::path::PathBuf;
use std::time::Duration;

use brine_functions::Fault;
use brine_functions::arguments::OneOrMany;
use brine_roster::{Host, Key, Runtime, Transport};
use brine_thin::{Launch, Sudo};
use brine_transport::{HostKeyPolicy, Secret, SshOptions};

use crate::config::Config;

pub enum Route {
    Ssh(Box<SshOptions>),
    Local,
}

pub struct Reach {
    pub route: Route,
    pub launch: Launch,
}

impl Reach {
    pub fn new(config: &Config, host: &Host) -> Result<Self, Fault> {
        refuse_what_is_lacking(host)?;
        let settings = &config.settings;
        let password = or_else(host.passwd.as_ref().map(|it| it.expose().to_owned()), settings.get("ssh_passwd"))?;
        let password = password.filter(|password| !password.is_empty()).map(Secret::new);
        let timeout = or_else(host.timeout, config.seconds("ssh_timeout"))?.unwrap_or(Duration::from_secs(60));
        let sudo_user = or_else(host.sudo_user.clone(), settings.get("ssh_sudo_user"))?.filter(|user| !user.is_empty());
        let sudo = host.sudo.unwrap_or(settings.flag("ssh_sudo"));
        let launch = Launch {
            sudo: sudo.then(|| sudo_user.map_or(Sudo::Root, Sudo::User)),
            password: password.clone(),
            tty: host.tty.unwrap_or(false),
            thin_dir: or_else(host.thin_dir.clone(), settings.get("thin_dir"))?,
            wipe: settings.flag("ssh_wipe") && host.disable_wipe != Some(true),
            regen: settings.flag("regen_thin"),
            timeout,
        };
        let launch = if settings.flag("rand_thin_dir") {
            launch.in_random_dir().map_err(|error| Fault::new(error.to_string()))?
        } else {
            launch
        };
        let route = match host.transport.unwrap_or_default() {
            Transport::Local => Route::Local,
            Transport::Ssh => Route::Ssh(ssh_options(config, host, password, timeout)?.into()),
        };
        Ok(Self { route, launch })
    }
}

fn or_else<T>(own: Option<T>, usual: Result<Option<T>, Fault>) -> Result<Option<T>, Fault> {
    Ok(own.or(usual?))
}

fn refuse_what_is_lacking(host: &Host) -> Result<(), Fault> {
    let lacking = [
        ("ssh_pre_flight", host.ssh_pre_flight.is_some()),
        ("ssh_pre_hook", host.ssh_pre_hook.is_some()),
        ("set_path", host.set_path.is_some()),
        ("cmd_umask", host.cmd_umask.is_some()),
        ("remote_port_forwards", host.remote_port_forwards.is_some()),
        ("runtime: venv", host.runtime == Some(Runtime::Venv)),
    ];
    match lacking.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(Fault::new(format!("brine cannot honour the roster's {key}"))),
        None => Ok(()),
    }
}

fn ssh_options(config: &Config, host: &Host, password: Option<Secret>, timeout: Duration) -> Result<SshOptions, Fault> {
    let settings = &config.settings;
    let user = or_else(host.user.clone(), settings.get("ssh_user"))?.unwrap_or_else(|| "root".into());
    let mut options = SshOptions::new(&host.host, user);
    options.port = or_else(host.port, settings.get("ssh_port"))?.unwrap_or(options.port);
    options.password = password;
    options.timeout = timeout;
    options.key_files = key_files(config, host)?;
    let passphrase = host.priv_passwd.as_ref().map(|it| it.expose().to_owned());
    options.passphrase = or_else(passphrase, settings.get("ssh_priv_passwd"))?.map(Secret::new);
    options.identities_only = host.identities_only.unwrap_or(settings.flag("ssh_identities_only"));
    let interval = or_else(host.keepalive_interval, config.seconds("ssh_keepalive_interval"))?.or(options.keepalive);
    options.keepalive = interval.filter(|interval| !interval.is_zero());
    if or_else(host.keepalive, settings.get("ssh_keepalive"))? == Some(false) {
        options.keepalive = None;
    }
    let count = or_else(host.keepalive_count_max, settings.get("ssh_keepalive_count_max"))?;
    options.keepalive_count = count.unwrap_or(options.keepalive_count);
    if let Some(file) = config.path("known_hosts_file")? {
        options.known_hosts_files = vec![file];
    }

    let usual = settings.get::<OneOrMany<String>>("ssh_options")?.map(|list| list.0);
    // As with `ssh -o`, the first value for a key wins.
    for option in host.ssh_options.iter().chain(&usual).next().into_iter().flatten().rev() {
        options.apply(option).map_err(|error| match host.ssh_options {
            Some(_) => Fault::new(format!("ssh_options in the roster: {error}")),
            None => settings.fault("ssh_options", error),
        })?;
    }
    if settings.flag("ignore_host_keys") || settings.flag("no_host_keys") {
        options.host_key_policy = HostKeyPolicy::Off;
    }
    if settings.flag("no_host_keys") {
        options.known_hosts_files = vec!["/dev/null".into()];
    }
    Ok(options)
}

fn key_files(config: &Config, host: &Host) -> Result<Vec<PathBuf>, Fault> {
    let is_agent = config.settings.get::<String>("ssh_priv")?.as_deref() == Some("agent-forwarding");
    let home_key = std::env::home_dir().map(|home| home.join(".ssh/id_rsa"));
    let usual =
        [home_key.filter(|_| config.settings.flag("ssh_use_home_key")), Some(config.pki_dir.join("ssh/salt-ssh.rsa"))];
    Ok(match (&host.key, config.path("ssh_priv")?) {
        (Some(Key::File(file)), _) => vec![file.clone()],
        (Some(Key::Agent), _) => Vec::new(),
        (None, Some(_)) if is_agent => Vec::new(),
        (None, Some(file)) => vec![file],
        (None, None) => usual.into_iter().flatten().find(|file| file.is_file()).into_iter().collect(),
    })
}

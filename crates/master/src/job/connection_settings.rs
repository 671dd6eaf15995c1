//! How to reach a host: the roster's word, then the command line's and the config's, then Salt's defaults.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use brine_functions::Fault;
use brine_roster::{Host, Key, Runtime, Transport};
use brine_thin::{Archive, Launch, Sudo};
use brine_transport::{Secret, SshOptions, default_keys, ensure_key};
use brine_wire::{InstallPaths, PythonChoice};

use super::JobOptions;
use crate::overruled::key_named;
use brine_site::config::{Config, UserPath};

pub enum Route {
    Ssh(Box<SshOptions>),
    Local,
}

pub struct ConnectionSettings {
    pub route: Route,
    pub launch: Launch,
    pub install_paths: InstallPaths,
    pub python: PythonChoice,
    /// The public key that `--key-deploy` adds to the host.
    pub key_to_deploy: Option<String>,
}

impl ConnectionSettings {
    pub fn new(config: &Config, archive: &Arc<Archive>, host: &Host, job_options: &JobOptions) -> Result<Self, Fault> {
        let keys = &config.keys;
        let password = host.passwd.as_ref().map(|it| it.expose().to_owned()).or_else(|| keys.ssh_passwd.clone());
        let password = password.filter(|password| !password.is_empty()).map(Secret::new);
        let timeout = host.timeout.unwrap_or(keys.ssh_timeout.0);
        let sudo_user = host.sudo_user.clone().or_else(|| keys.ssh_sudo_user.clone()).filter(|user| !user.is_empty());
        let sudo = host.sudo.unwrap_or(keys.ssh_sudo);
        let (runtime, hash_file) = (runtime(config, host), hash_file(config, host)?);
        let launch = Launch {
            archive: archive.clone(),
            sudo: sudo.then(|| sudo_user.map_or(Sudo::Root, Sudo::User)),
            password: host
                .sudo_passwd
                .as_ref()
                .map(|it| Secret::new(it.expose().to_owned()))
                .or_else(|| password.clone()),
            tty: host.tty.unwrap_or(false),
            thin_dir: host.thin_dir.clone().or_else(|| keys.thin_dir.clone()),
            wipe: (job_options.wipe || keys.ssh_wipe) && host.disable_wipe != Some(true),
            regen: job_options.regen_thin || keys.regen_thin,
            supplied: Some(config.folder.join("thin")),
            path: host.set_path.clone().filter(|path| !path.is_empty()),
            umask: host.cmd_umask,
            timeout,
        };
        let launch = if job_options.rand_thin_dir || keys.rand_thin_dir {
            launch.in_random_dir().map_err(|error| Fault::new(error.to_string()))?
        } else {
            launch
        };
        let route = match host.transport.unwrap_or_default() {
            Transport::Local => Route::Local,
            Transport::Ssh | Transport::OpenSsh => Route::Ssh(ssh_options(config, host, password, timeout)?.into()),
        };
        let key_to_deploy = match &route {
            Route::Ssh(options) if keys.ssh_key_deploy => Some(public_key(options)?),
            _ => None,
        };
        let thin_dir = launch.folder().map(Into::into);
        let python = PythonChoice { runtime, hash_file: hash_file.clone(), wipe: launch.wipe };
        let install_paths = InstallPaths { thin_dir, thin_version: archive.version().into(), hash_file };
        Ok(Self { route, launch, install_paths, python, key_to_deploy })
    }
}

fn runtime(config: &Config, host: &Host) -> brine_wire::Runtime {
    match host.runtime.or(config.keys.runtime.map(|name| name.0)).unwrap_or_default() {
        Runtime::Auto => brine_wire::Runtime::Auto,
        Runtime::Mixed => brine_wire::Runtime::Mixed,
        Runtime::Thin => brine_wire::Runtime::Thin,
        Runtime::Venv => brine_wire::Runtime::Venv,
    }
}

fn hash_file(config: &Config, host: &Host) -> Result<String, Fault> {
    let file = host.venv_hash_file.as_ref().unwrap_or(&config.keys.venv_hash_file).clone();
    if !file.starts_with('/') || Path::new(&file).parent().and_then(Path::parent).is_none() {
        return Err(Fault::new(format!(
            "venv_hash_file must be the absolute path of a file in a bundle, not '{file}'"
        )));
    }
    Ok(file)
}

fn ssh_options(config: &Config, host: &Host, password: Option<Secret>, timeout: Duration) -> Result<SshOptions, Fault> {
    let keys = &config.keys;
    let user = host.user.clone().or_else(|| keys.ssh_user.clone());
    // An entry that came from an ssh_config is known there by its id.
    let name = if host.ssh_config.is_some() { &host.id } else { &host.host };
    let mut options = SshOptions::new(name, user.as_deref().unwrap_or("root"));
    if let Some(file) = &host.ssh_config_file {
        std::fs::File::open(file).map_err(|cause| Fault::new(format!("cannot read {}: {cause}", file.display())))?;
        options.config_files = vec![file.clone()];
    }
    if let Some(file) = host.ssh_config.clone().filter(|file| !options.config_files.contains(file)) {
        options.config_files.insert(0, file);
    }
    let is_chosen = host.transport == Some(Transport::OpenSsh);
    let choice =
        if is_chosen { Some("`transport: openssh`") } else { keys.ssh_use_openssh.then_some("ssh_use_openssh") };
    options.needs_system_ssh = choice.map(Into::into);
    // Programs may not be allowed to run from the temporary folder.
    options.program_folder = Some(config.data_dir().join("ssh"));
    options.key_files = key_files(config, host, password.is_some());
    options.password = password;
    options.timeout = timeout;
    let passphrase = host.priv_passwd.as_ref().map(|it| it.expose().to_owned());
    options.passphrase = passphrase.or_else(|| keys.ssh_priv_passwd.clone()).map(Secret::new);
    options.identities_only = host.identities_only.unwrap_or(keys.ssh_identities_only);
    let interval = host.keepalive_interval.or(keys.ssh_keepalive_interval.map(|it| it.0)).or(options.keepalive);
    options.keepalive = interval.filter(|interval| !interval.is_zero());
    if !host.keepalive.unwrap_or(keys.ssh_keepalive) {
        options.keepalive = None;
    }
    let count = host.keepalive_count_max.or(keys.ssh_keepalive_count_max);
    options.keepalive_count = count.unwrap_or(options.keepalive_count);
    if let Some(UserPath(file)) = keys.known_hosts_file.clone() {
        options.known_hosts_files = vec![file];
    }

    // As with `ssh -o`, the first value for a key wins.
    for option in host.ssh_options.as_ref().unwrap_or(&keys.ssh_options).iter().rev() {
        options.apply_item(option).map_err(|error| match host.ssh_options {
            Some(_) => Fault::new(format!("ssh_options in the roster: {error}")),
            None => config.settings.fault("ssh_options", error),
        })?;
    }

    let no_host_keys = keys.no_host_keys;
    let prevailing = [
        user.map(|user| format!("User={user}")),
        host.port.or(keys.ssh_port).map(|port| format!("Port={port}")),
        (no_host_keys || keys.ignore_host_keys).then(|| "StrictHostKeyChecking=no".into()),
        no_host_keys.then(|| "UserKnownHostsFile=/dev/null".into()),
    ];
    let usual = keys.ssh_remote_port_forwards.as_ref();
    let usual = usual.map(|list| list.split(',').filter(|one| !one.is_empty()).map(str::to_owned).collect());
    let forwards = host.remote_port_forwards.clone().or(usual).into_iter().flatten();
    for option in prevailing.into_iter().flatten().chain(forwards.map(|forward| format!("RemoteForward={forward}"))) {
        options.apply(&option).map_err(|error| Fault::new(error.to_string()))?;
    }
    Ok(options)
}

fn key_files(config: &Config, host: &Host, has_password: bool) -> Vec<PathBuf> {
    match host.key.clone().or_else(|| config.keys.ssh_priv.as_deref().map(key_named)) {
        Some(Key::File(file)) => vec![file],
        Some(Key::Agent) => Vec::new(),
        // A server allows few tries, and the password must get one.
        None if has_password => own_key(config).into_iter().collect(),
        None => {
            let own = own_key(config);
            let others = default_keys().into_iter().filter(|key| Some(key) != own.as_ref());
            own.clone().into_iter().chain(others).collect()
        }
    }
}

/// Salt's key, made if it is absent. Where it cannot be, the other ways of logging in remain.
fn own_key(config: &Config) -> Option<PathBuf> {
    let home_key = std::env::home_dir().map(|home| home.join(".ssh/id_rsa"));
    let home_key = home_key.filter(|key| config.keys.ssh_use_home_key && key.is_file());
    let key = home_key.unwrap_or_else(|| config.pki_dir.join("ssh/salt-ssh.rsa"));
    let make = || ensure_key(&key).inspect_err(|cause| tracing::info!("cannot make {}: {cause}", key.display()));
    (key.is_file() || make().is_ok()).then_some(key)
}

fn public_key(options: &SshOptions) -> Result<String, Fault> {
    let file = options.key_files.first().ok_or_else(|| Fault::new("--key-deploy has no key; name one with --priv"))?;
    ensure_key(file).map_err(|cause| Fault::new(format!("cannot deploy the key {}: {cause}", file.display())))
}

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_value::{Map, Value};

use crate::entry::Field;
use crate::keys::{self, Checked};
use crate::text::expand_home;
use crate::{Backend, Error, Place};

/// What the master's config says about rosters.
#[derive(Clone)]
pub struct Settings {
    /// Where two list one id, the later wins.
    pub backends: Vec<Backend>,
    /// What `flat` and `ansible` read, and what `exec` runs.
    pub file: PathBuf,
    pub(crate) python_rosters: Vec<String>,
    pub(crate) dir: PathBuf,
    pub(crate) domain: String,
    pub(crate) defaults: Vec<Field>,
    /// This is the config's `ssh_options`.
    pub(crate) ssh_options: Option<Field>,
    pub(crate) renderers: String,
    pub(crate) nodegroups: HashMap<String, Vec<String>>,
    pub(crate) ssh_config_file: PathBuf,
    pub(crate) known_hosts_file: PathBuf,
    pub(crate) scan_ports: Vec<u16>,
    pub(crate) scan_timeout: Duration,
    pub(crate) program_timeout: Duration,
    /// This file holds the password of Ansible's vaults, or is a program that prints it.
    pub(crate) vault_password_file: Option<PathBuf>,
}

impl Settings {
    /// Reads the roster's keys of a master config, with any flags already laid over it, and looks at no other key.
    pub fn from_config(config: &Map, config_dir: &Path) -> Result<Self, Error> {
        let mut settings = Self {
            backends: vec![Backend::Flat],
            file: config_dir.join("roster"),
            python_rosters: Vec::new(),
            dir: config_dir.join("roster.d"),
            domain: String::new(),
            defaults: Vec::new(),
            ssh_options: None,
            renderers: "jinja|yaml".into(),
            nodegroups: HashMap::new(),
            ssh_config_file: expand_home("~/.ssh/config"),
            known_hosts_file: expand_home("~/.ssh/known_hosts"),
            scan_ports: vec![22],
            scan_timeout: Duration::from_secs(1),
            program_timeout: Duration::from_secs(60),
            vault_password_file: std::env::var("ANSIBLE_VAULT_PASSWORD_FILE").ok().map(|file| expand_home(&file)),
        };
        for (key, value) in config.iter().filter(|(_, value)| !value.is_null()) {
            let key = key.as_str().unwrap_or_default();
            settings.set(key, value).map_err(|problem| Place::named(key).error(problem))?;
        }
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: &Value) -> Checked<()> {
        match key {
            "roster" => self.backends = each(value, |name| Backend::or_python(name, &mut self.python_rosters))?,
            "roster_file" => self.file = keys::path(value)?,
            "roster_dir" => self.dir = keys::path(value)?,
            "roster_domain" => self.domain = keys::text(value)?,
            "roster_defaults" => self.defaults = Field::all(keys::mapping(value)?, &Place::named(key), None),
            "roster_timeout" => self.program_timeout = keys::seconds(value)?,
            "roster_vault_password_file" => self.vault_password_file = Some(keys::path(value)?),
            "ssh_options" => self.ssh_options = Some(Field::new(key, value.clone(), &Place::named(key))),
            "renderer" => self.renderers = keys::text(value)?,
            "ssh_list_nodegroups" => {
                let group = |(name, ids): (Value, Value)| match keys::comma_list(&ids) {
                    Ok(ids) => Ok((name.to_string(), ids)),
                    Err(problem) => Err(format!("the ids of '{name}': {problem}")),
                };
                self.nodegroups = keys::mapping(value)?.into_iter().map(group).collect::<Checked<_>>()?;
            }
            "ssh_config_file" => self.ssh_config_file = keys::path(value)?,
            "ssh_known_hosts_file" => self.known_hosts_file = keys::path(value)?,
            "ssh_scan_ports" => self.scan_ports = each(value, |port| keys::port(&port.into()))?,
            "ssh_scan_timeout" => self.scan_timeout = keys::seconds(value)?.max(Duration::from_millis(1)),
            _ => {}
        }
        Ok(())
    }
}

fn each<T>(value: &Value, mut read: impl FnMut(&str) -> Checked<T>) -> Checked<Vec<T>> {
    keys::comma_list(value)?.iter().map(|item| read(item)).collect()
}

//! What the config says about Python.

use std::path::PathBuf;

use brine_python::{PackOptions, default_salt_python};

use crate::config::Config;

#[derive(Clone)]
pub struct PythonSettings {
    salt_python: Option<PathBuf>,
    pub(super) pack_options: PackOptions,
    pub(super) data_dir: PathBuf,
}

impl PythonSettings {
    pub fn new(config: &Config) -> Self {
        let keys = &config.keys;
        let pack_options = PackOptions {
            extra_mods: keys.thin_extra_mods.clone(),
            exclude_saltexts: keys.thin_exclude_saltexts,
            saltext_allowlist: keys.thin_saltext_allowlist.clone(),
            saltext_blocklist: Some(keys.thin_saltext_blocklist.clone()),
        };
        Self { salt_python: keys.salt_python.clone().map(Into::into), pack_options, data_dir: config.data_dir() }
    }

    /// Returns the Python that has the master's Salt, if there is one.
    pub fn salt_python(&self) -> Option<PathBuf> {
        self.salt_python.clone().or_else(default_salt_python)
    }
}

//! What the config says about Python.

use std::path::PathBuf;

use brine_functions::Plugin;
use brine_python::{PackOptions, default_salt_python};

use crate::config::Config;

pub(super) const NO_SALT: &str =
    "the master has no Salt; install it there, with salt-call on the PATH or its Python in salt_python";

#[derive(Clone)]
pub struct PythonSettings {
    salt_python: Option<PathBuf>,
    pub(super) pack_options: PackOptions,
    pub(super) data_dir: PathBuf,
    /// Lists the config's folders of modules, each after its kind.
    pub(super) folders: Vec<(String, PathBuf)>,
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
        Self {
            salt_python: keys.salt_python.clone().map(Into::into),
            pack_options,
            data_dir: config.data_dir(),
            folders: folders(config),
        }
    }

    /// Returns the Python that has the master's Salt, if there is one.
    pub fn salt_python(&self) -> Option<PathBuf> {
        self.salt_python.clone().or_else(default_salt_python)
    }
}

fn folders(config: &Config) -> Vec<(String, PathBuf)> {
    let keys = &config.keys;
    let of_one_kind = [
        ("pillar", &keys.pillar_dirs),
        ("renderers", &keys.render_dirs),
        ("returners", &keys.returner_dirs),
        ("roster", &keys.roster_dirs),
        ("runners", &keys.runner_dirs),
        ("tops", &keys.top_dirs),
        ("utils", &keys.utils_dirs),
    ];
    let named =
        of_one_kind.into_iter().flat_map(|(kind, folders)| folders.iter().map(move |folder| (kind, folder.into())));
    let tops = keys.module_dirs.iter().chain(&keys.extension_modules);
    let below = tops.flat_map(|top| {
        let folder = move |prefix: &str, kind| (kind, PathBuf::from(top).join(format!("{prefix}{kind}")));
        Plugin::MASTER_FOLDERS.into_iter().flat_map(move |kind| [folder("", kind), folder("_", kind)])
    });
    named.chain(below).map(|(kind, folder)| (kind.to_owned(), folder)).collect()
}

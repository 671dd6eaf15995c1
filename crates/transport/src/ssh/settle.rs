//! Completes a host's options from the ssh_config files.

use std::sync::Arc;

use super::config_file::ConfigFile;
use super::file_cache::FileCache;
use super::options::SshOptions;
use crate::Error;

#[derive(Default)]
pub(super) struct Configs(FileCache<(), Arc<ConfigFile>>);

impl Configs {
    pub async fn settle(&self, mut options: SshOptions) -> Result<SshOptions, Error> {
        for file in options.config_files.clone() {
            let config = self.0.get(&file, (), || Arc::new(ConfigFile::read(&file)));
            options.user_reaches_shell |= config.passes_user_to_shell;
            let settings = config.settings_for(&file, &options).await?;
            options.fill_in(&settings).map_err(|cause| Error::Config { file, cause: cause.to_string() })?;
        }
        options.finish()?;
        Ok(options)
    }
}

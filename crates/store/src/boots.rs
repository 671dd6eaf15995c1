//! For each host, the boot whose start has been dealt with.

use std::path::PathBuf;

use brine_error::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::folder::{Folder, name_for};

pub trait Boots: Send + Sync {
    fn last(&self, host: &str) -> Result<Option<String>>;

    /// Whether this was news. Of several who record the same boot at once, exactly one is told so.
    fn record(&self, host: &str, boot: &str) -> Result<bool>;
}

#[derive(Serialize, Deserialize)]
pub struct BootRecord {
    pub host: String,
    pub boot: String,
}

pub struct FileBoots {
    folder: Folder,
    recording: Mutex<()>,
}

impl FileBoots {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder: Folder(folder), recording: Mutex::default() }
    }

    pub fn all(&self) -> Result<Vec<BootRecord>> {
        self.folder.names()?.iter().filter_map(|name| self.folder.read(name).transpose()).collect()
    }
}

impl Boots for FileBoots {
    fn last(&self, host: &str) -> Result<Option<String>> {
        Ok(self.folder.read(&name_for(host))?.map(|record: BootRecord| record.boot))
    }

    fn record(&self, host: &str, boot: &str) -> Result<bool> {
        let _recording = self.recording.lock();
        let is_news = self.last(host)?.as_deref() != Some(boot);
        if is_news {
            self.folder.write(&name_for(host), &BootRecord { host: host.into(), boot: boot.into() })?;
        }
        Ok(is_news)
    }
}

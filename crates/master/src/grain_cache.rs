//! The grains that each host last reported, so that a target by grains need not ask every host. It is disposable:
//! whatever cannot be read is asked for again.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use brine_value::Map;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    format: u32,
    grains: std::borrow::Cow<'a, Map>,
}

pub struct GrainCache(pub PathBuf);

impl GrainCache {
    /// An id may be any text.
    fn path(&self, id: &str) -> PathBuf {
        self.0.join(Sha256::digest(id)[..16].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    pub fn remember(&self, id: &str, grains: &Map) {
        let store = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut aside = tempfile::NamedTempFile::new_in(&self.0)?;
            aside.write_all(&serde_json::to_vec(&Stored {
                format: FORMAT,
                grains: std::borrow::Cow::Borrowed(grains),
            })?)?;
            Ok(aside.persist(self.path(id)).map(drop)?)
        };
        if let Err(cause) = store() {
            tracing::info!("cannot cache the grains of {id}: {cause}");
        }
    }

    pub fn recall(&self, id: &str, max_age: Duration) -> Option<Map> {
        let path = self.path(id);
        let is_fresh = fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok()? < max_age;
        let stored: Stored = serde_json::from_slice(&fs::read(path).ok().filter(|_| is_fresh)?).ok()?;
        (stored.format == FORMAT).then(|| stored.grains.into_owned())
    }
}

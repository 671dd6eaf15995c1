//! Caches the grains that each host last reported. The cache is disposable: whatever cannot be read is asked for again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use brine_roster::Host;
use brine_value::Map;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    grains: Map,
}

pub struct GrainCache(pub PathBuf);

impl GrainCache {
    /// In another roster the same id may be another machine, so the way to the host is part of the key.
    fn path(&self, host: &Host) -> PathBuf {
        let route = (&host.id, &host.host, host.port, host.transport, &host.ssh_options, &host.ssh_config);
        self.0.join(hex::encode(&Sha256::digest(format!("{route:?}"))[..16]))
    }

    pub fn remember(&self, host: &Host, grains: &Map) {
        let (path, mut grains) = (self.path(host), grains.clone());
        // The runner's own, which would make every job's grains new ones.
        grains.remove("pid");
        let store = || -> io::Result<()> {
            let stored = serde_json::to_vec(&Stored { format: FORMAT, grains })?;
            // Renaming over a file makes some file systems flush it.
            if fs::read(&path).is_ok_and(|known| known == stored) {
                return File::open(&path)?.set_modified(SystemTime::now());
            }
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut aside = tempfile::NamedTempFile::new_in(&self.0)?;
            aside.write_all(&stored)?;
            Ok(aside.persist(&path).map(drop)?)
        };
        if let Err(cause) = store() {
            tracing::info!("cannot cache the grains of {}: {cause}", host.id);
        }
    }

    pub fn recall(&self, host: &Host, max_age: Duration) -> Option<Map> {
        let path = self.path(host);
        let is_fresh = fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok()? < max_age;
        let stored: Stored = serde_json::from_slice(&fs::read(path).ok().filter(|_| is_fresh)?).ok()?;
        (stored.format == FORMAT).then_some(stored.grains)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use brine_value::map;

    use super::*;

    #[test]
    fn the_same_grains_are_made_fresh_and_not_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, hour) = (GrainCache(folder.path().into()), Duration::from_secs(3600));
        let web = Host::new("web");
        let inode = || cache.path(&web).metadata().unwrap().ino();
        cache.remember(&web, &map! { "os" => "Debian", "pid" => 1 });
        File::open(cache.path(&web)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(cache.recall(&web, hour), None);
        let first = inode();
        cache.remember(&web, &map! { "os" => "Debian", "pid" => 2 });
        assert_eq!((inode(), cache.recall(&web, hour)), (first, Some(map! { "os" => "Debian" })));
        cache.remember(&web, &map! { "os" => "Ubuntu" });
        assert_eq!(cache.recall(&web, hour), Some(map! { "os" => "Ubuntu" }));
        assert_eq!(cache.recall(&Host { host: "192.0.2.1".into(), ..web }, hour), None);
    }
}

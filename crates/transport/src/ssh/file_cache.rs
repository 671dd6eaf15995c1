use std::collections::HashMap;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// Inode, size and change time: enough to notice that a file was edited or replaced.
type Stamp = Option<(u64, u64, i64, i64)>;
type Slot<T> = (Stamp, Arc<OnceLock<T>>);

/// What was made of a file and a `Key`, kept until the file changes. Those who ask at once share one load.
pub(super) struct FileCache<Key, T>(Mutex<HashMap<(PathBuf, Key), Slot<T>>>);

impl<Key, T> Default for FileCache<Key, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Eq + Hash, T: Clone> FileCache<Key, T> {
    /// Blocks.
    pub fn get(&self, path: &Path, key: Key, load: impl FnOnce() -> T) -> T {
        let stamp = path.metadata().ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        let cell = {
            let mut slots = self.0.lock();
            let slot = slots.entry((path.to_owned(), key)).or_default();
            if slot.0 != stamp {
                *slot = (stamp, Arc::default());
            }
            Arc::clone(&slot.1)
        };
        cell.get_or_init(load).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loads_again_only_when_the_file_changes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = FileCache::default();
        assert_eq!(cache.get(file.path(), (), || 1), 1);
        assert_eq!(cache.get(file.path(), (), || 2), 1);
        std::fs::write(file.path(), "edited").unwrap();
        assert_eq!(cache.get(file.path(), (), || 3), 3);
    }
}

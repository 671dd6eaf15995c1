//! Batches that the database could not take, one in each file. Any process may deliver any of them, and two may do
//! so at once. A file is removed only after the commit.

use std::path::{Path, PathBuf};

use brine_error::{Result, fail};
use serde::de::IgnoredAny;

use super::batch::Batch;
use super::body::{decode, encode};
use crate::folder::{Folder, Versioned, failure};

const FORMAT: u32 = 1;

pub struct Spool {
    folder: Folder,
    prefix: String,
    written: u64,
}

impl Spool {
    pub fn new(folder: PathBuf, process: i64) -> Self {
        Self { folder: Folder(folder), prefix: format!("{process:016x}"), written: 0 }
    }

    pub fn path(&self) -> &Path {
        &self.folder.0
    }

    /// Returns its name.
    pub fn put(&mut self, batch: &Batch) -> Result<String> {
        let name = format!("{}-{:012}", self.prefix, self.written);
        self.folder.write_bytes(&name, &encode(&Versioned { format: FORMAT, record: batch })?)?;
        self.written += 1;
        Ok(name)
    }

    /// `None` if it has been delivered.
    pub fn get(&self, name: &str) -> Result<Option<Batch>> {
        let Some(content) = self.folder.read_bytes(name)? else { return Ok(None) };
        let path = self.path().join(name);
        let unreadable = |cause| failure("read", &path, cause);
        let Versioned { format, record: IgnoredAny } = decode(&mut &content[..]).map_err(unreadable)?;
        if format > FORMAT {
            fail!("{} has format {format}, which needs a newer brine", path.display());
        }
        Ok(Some(decode::<Versioned<Batch>>(&mut &content[..]).map_err(unreadable)?.record))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.folder.remove(name)
    }

    /// Those of each process are in the order in which it wrote them.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = self.folder.names()?;
        names.sort();
        Ok(names)
    }
}

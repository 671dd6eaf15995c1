//! Where a file's content comes from.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use brine_functions::files::FileInfo;
use brine_functions::{Context, Error, Result, TreePath, fail};

use crate::fs::{self, OrCannot};

/// A file that exists, and that a `source` argument named.
#[derive(Clone, Debug)]
pub enum Source {
    Tree(TreePath, FileInfo),
    Local(PathBuf),
}

impl Source {
    /// The file at `address`, or `None` if there is none.
    pub fn find(context: &Context, address: &str) -> Result<Option<Self>> {
        if let Some(place) = TreePath::from_url(address, &context.saltenv).transpose()? {
            return Ok(context.files.info(&place)?.map(|info| Self::Tree(place, info)));
        }
        let path = PathBuf::from(address.strip_prefix("file://").unwrap_or(address));
        if path.is_absolute() {
            return Ok(fs::stat(&path)?.filter(|found| !found.is_dir()).map(|_| Self::Local(path)));
        }
        match address.split_once("://") {
            Some((scheme, _)) => Self::find_remote(scheme),
            None => fail!("the source '{address}' is neither a salt:// address nor an absolute path"),
        }
    }

    fn find_remote(scheme: &str) -> Result<Option<Self>> {
        fail!("brine does not support {scheme}:// sources")
    }

    pub fn require(context: &Context, address: &str) -> Result<Self> {
        Self::find(context, address)?
            .ok_or_else(|| Error::new(format!("Source file {address} not found in saltenv '{}'", context.saltenv)))
    }

    pub fn copy_to(&self, context: &Context, destination: &mut dyn Write) -> Result<()> {
        match self {
            Self::Tree(place, _) => context.files.copy(place, destination),
            Self::Local(path) => {
                File::open(path).and_then(|mut file| io::copy(&mut file, destination)).map(drop).or_cannot("copy", path)
            }
        }
    }
}

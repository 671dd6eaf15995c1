//! Where a file's content comes from.

mod request;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use brine_functions::files::FileInfo;
use brine_functions::{Context, Error, Result, TreePath, fail};

pub use request::{Address, Request};

use crate::checksum::{Algorithm, Checksum};
use crate::fs::{self, Mode, OrCannot};

/// A file that exists, and that a `source` argument named.
#[derive(Clone, Debug)]
pub struct Source {
    /// As it was written.
    pub address: String,
    pub location: Location,
    pub size: u64,
    pub mode: Mode,
}

#[derive(Clone, Debug)]
pub enum Location {
    Tree(TreePath, Checksum),
    Local(PathBuf),
}

impl Source {
    /// The file at `address`, or `None` if there is none.
    pub fn find(context: &Context, address: &str) -> Result<Option<Self>> {
        if let Some(place) = TreePath::from_url(address, &context.saltenv).transpose()? {
            let found = Self::in_tree(context, place)?;
            return Ok(found.map(|source| Self { address: address.to_owned(), ..source }));
        }
        let path = Path::new(address.strip_prefix("file://").unwrap_or(address));
        match address.split_once("://") {
            _ if path.is_absolute() => Self::local(address, path),
            Some((scheme, _)) => Self::remote(scheme),
            None => fail!("the source '{address}' is neither a salt:// address nor an absolute path"),
        }
    }

    pub fn require(context: &Context, address: &str) -> Result<Self> {
        Self::find(context, address)?.ok_or_else(|| not_found(context, address))
    }

    pub fn in_tree(context: &Context, place: TreePath) -> Result<Option<Self>> {
        Ok(context.files.info(&place)?.map(|FileInfo { size, sha256, mode }| Self {
            address: place.to_string(),
            location: Location::Tree(place, Checksum::new(Algorithm::Sha256, &sha256)),
            size,
            mode: Mode::new(mode),
        }))
    }

    fn local(address: &str, path: &Path) -> Result<Option<Self>> {
        Ok(fs::stat(path)?.filter(|found| !found.is_dir()).map(|found| Self {
            address: address.to_owned(),
            location: Location::Local(path.to_owned()),
            size: found.len(),
            mode: Mode::of(&found),
        }))
    }

    /// Every other kind of address ends up here.
    fn remote(scheme: &str) -> Result<Option<Self>> {
        fail!("brine does not support {scheme}:// sources")
    }

    /// Whether the file at `path` has this content. No content crosses the connection for that.
    pub fn equals_file(&self, path: &Path) -> Result<bool> {
        match &self.location {
            Location::Tree(_, checksum) => checksum.matches_file(path),
            Location::Local(own) => Algorithm::Sha256.of_file(own)?.matches_file(path),
        }
    }

    pub fn read(&self, context: &Context) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy_to(context, &mut content)?;
        Ok(content)
    }

    pub fn copy_to(&self, context: &Context, destination: &mut dyn Write) -> Result<()> {
        match &self.location {
            Location::Tree(place, _) => context.files.copy(place, destination),
            Location::Local(path) => {
                File::open(path).and_then(|mut file| io::copy(&mut file, destination)).map(drop).or_cannot("copy", path)
            }
        }
    }
}

fn not_found(context: &Context, address: &str) -> Error {
    match TreePath::from_url(address, &context.saltenv) {
        Some(Ok(place)) => Error::new(format!("Source file {address} not found in saltenv '{}'", place.saltenv())),
        _ => Error::new(format!("Source file {address} not found")),
    }
}

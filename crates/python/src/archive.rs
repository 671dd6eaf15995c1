//! The Salt thin archive: the master's own Salt, packed once for the hosts that need it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::SystemTime;

use brine_functions::files::FileInfo;
use brine_functions::{Context, Error, NameKind, PythonNames, Result, fail};
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::names;
use crate::pool::Pool;
use crate::protocol::Request;
use crate::provider::Provider;
use crate::requests::Setup;

/// Goes into the name of each manifest, so that a release which writes another kind packs anew.
const FORMAT: u32 = 1;

/// Holds salt-ssh's settings for its thin, under the names of the arguments of Salt's `gen_thin`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PackOptions {
    pub extra_mods: Option<String>,
    pub exclude_saltexts: bool,
    pub saltext_allowlist: Option<Vec<String>>,
    pub saltext_blocklist: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SaltArchive {
    pub path: PathBuf,
    pub info: FileInfo,
    pub names: PythonNames,
    /// Lists the paths that change with the installed Salt, and when each last did.
    witnesses: Vec<(PathBuf, Option<SystemTime>)>,
}

#[derive(Serialize)]
struct Pack<'a> {
    folder: &'a Path,
    options: &'a PackOptions,
}

#[derive(Deserialize)]
struct Packed {
    archive: PathBuf,
    witnesses: Vec<PathBuf>,
}

impl Request for Pack<'_> {
    const OPERATION: &'static str = "archive.pack";
    type Reply = Packed;
}

impl SaltArchive {
    /// Returns the archive in `shelf` for the Salt that `python` has. It starts Python only if that Salt has changed.
    pub fn obtain(python: &Path, options: &PackOptions, shelf: &Path) -> Result<Self> {
        let failed = |cause| Error::during(format_args!("cannot keep Salt's archive in {}", shelf.display()), cause);
        let key = hex::encode(&Sha256::digest(format!("{FORMAT} {python:?} {options:?}"))[..16]);
        let folder = shelf.join(key);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
        // Other processes wait for the one that packs.
        let lock = File::open(&folder).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let manifest = folder.join("manifest");
        let kept: Option<Self> = fs::read(&manifest).ok().and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
        let superseded = match kept {
            Some(kept) if kept.is_current() => return Ok(kept),
            kept => kept.map(|kept| kept.path),
        };
        let scratch = tempfile::tempdir_in(&folder).map_err(failed)?;
        let packed =
            Pool::new(Arc::new(Packer(python.into()))).request_alone(&Pack { folder: scratch.path(), options });
        let packed = packed.map_err(|error| {
            let message = error.to_string();
            Error::new(format!(
                "cannot pack the Salt of {}: {}",
                python.display(),
                message.lines().last().unwrap_or("")
            ))
        })?;
        let archive = Self::adopt(packed, &folder).map_err(failed)?;
        fs::write(&manifest, rmp_serde::to_vec(&archive).map_err(io::Error::other).map_err(failed)?).map_err(failed)?;
        // A job that began before Salt changed may still be sending the last one.
        let is_needed =
            |path: &PathBuf| [Some(&manifest), Some(&archive.path), superseded.as_ref()].contains(&Some(path));
        let entries = fs::read_dir(&folder).map_err(failed)?.flatten().map(|entry| entry.path());
        entries.filter(|path| !is_needed(path)).for_each(|path| drop(fs::remove_file(path)));
        Ok(archive)
    }

    fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.len() == self.info.size)
            && self.witnesses.iter().all(|(path, time)| modified(path) == *time)
    }

    fn adopt(Packed { archive, witnesses }: Packed, folder: &Path) -> io::Result<Self> {
        let content = fs::read(&archive)?;
        let info = FileInfo::of(&content, 0o600);
        let mut names = PythonNames::default();
        for entry in tar::Archive::new(GzDecoder::new(&content[..])).entries()? {
            let mut entry = entry?;
            let (path, mut source) = (entry.path()?.to_string_lossy().into_owned(), Vec::new());
            if let Some((kind, stem)) = names::module_at(&path) {
                entry.read_to_end(&mut source)?;
                names::add(&mut names, kind, stem, &String::from_utf8_lossy(&source));
            }
        }
        let path = folder.join(format!("{}.tar.gz", hex::encode(&info.sha256[..16])));
        fs::rename(archive, &path)?;
        let witnesses = witnesses.into_iter().map(|path| (path.clone(), modified(&path))).collect();
        Ok(Self { path, info, names, witnesses })
    }

    /// Unpacks an archive into `folder`, where only its owner can write.
    pub fn unpack(archive: impl Read, folder: &Path) -> io::Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(archive));
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = entry.path()?;
            if entry.header().entry_type().is_file() && name.components().all(|it| matches!(it, Component::Normal(_))) {
                let path = folder.join(name);
                path.parent().map_or(Ok(()), |parent| DirBuilder::new().recursive(true).mode(0o700).create(parent))?;
                io::copy(
                    &mut entry,
                    &mut File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?,
                )?;
            }
        }
        Ok(())
    }

    /// Returns the folders of an unpacked archive that belong on Python's import path.
    pub fn import_folders(folder: &Path) -> Vec<PathBuf> {
        vec![folder.join("py3"), folder.join("pyall")]
    }
}

#[derive(Serialize)]
struct FindPackages {}

impl Request for FindPackages {
    const OPERATION: &'static str = "archive.packages";
    type Reply = Vec<PathBuf>;
}

/// Reads which names the Salt of `python` and its extensions may have. It imports neither, and writes nothing.
pub fn installed_names(python: &Path) -> Result<PythonNames> {
    let packages = Pool::new(Arc::new(Packer(python.into()))).request_alone(&FindPackages {});
    let packages =
        packages.map_err(|error| error.within(format_args!("cannot use the Salt of {}", python.display())))?;
    let mut names = PythonNames::default();
    for (package, kind) in
        packages.iter().flat_map(|package| ["modules", "runners", "states"].map(|kind| (package, kind)))
    {
        names::add_folder(&mut names, kind, &package.join(kind));
    }
    Ok(names)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|it| it.modified()).ok()
}

struct Packer(PathBuf);

impl Provider for Packer {
    fn python(&self) -> Result<Command> {
        Ok(Command::new(&self.0))
    }

    fn setup(&self, _: &Context) -> Result<Setup> {
        fail!("the worker that packs Salt serves no tree")
    }

    fn salt_may_have(&self, _: Option<(NameKind, &str)>) -> Result<bool> {
        Ok(true)
    }
}

/// Returns the Python behind the `salt-call` on the `PATH`.
pub fn default_salt_python() -> Option<PathBuf> {
    let on_path = |name: &str| {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let script = fs::canonicalize(on_path("salt-call")?).ok()?;
    let mut start = Vec::new();
    File::open(&script).ok()?.take(1024).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let is_python =
        |word: &&str| Path::new(word).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    match start.lines().next()?.strip_prefix("#!")?.split_whitespace().find(is_python) {
        Some(named) if Path::new(named).is_absolute() => Some(named.into()),
        Some(named) => on_path(named),
        // Salt's own packages, and pip under a long path, start Python through a shell.
        None => ["bin/python3", "python3"].into_iter().map(|name| script.with_file_name(name)).find(|it| it.is_file()),
    }
}

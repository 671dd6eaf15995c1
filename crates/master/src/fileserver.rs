//! The files under `file_roots` or `pillar_roots`. The first root that has a path provides it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use brine_functions::arguments::OneOrMany;
use brine_functions::files::{FileInfo, Listing};
use brine_functions::{Error, Fault, Files, Result, TreePath, fail};
use brine_value::glob;
use fancy_regex::Regex;
use sha2::{Digest, Sha256};

use crate::config::{Roots, Settings};

/// Stands for the name of any environment, as a key of the roots and within their paths.
const ANY_ENVIRONMENT: &str = "__env__";
/// Larger files are read again for each use.
const KEEP_UP_TO: u64 = 1 << 20;

/// Which files a tree has. It outlives jobs, and holds no content.
pub struct Layout {
    roots: Roots,
    ignored_globs: Vec<String>,
    ignored_patterns: Vec<Regex>,
    follow_links: bool,
    hide_links: bool,
}

impl Layout {
    pub fn new(roots: Roots, settings: &Settings) -> Result<Self, Fault> {
        let list = |key| Ok::<_, Fault>(settings.get::<OneOrMany<String>>(key)?.map(|list| list.0).unwrap_or_default());
        let compile =
            |pattern: &String| Regex::new(pattern).map_err(|error| settings.fault("file_ignore_regex", error));
        Ok(Self {
            roots,
            ignored_globs: list("file_ignore_glob")?,
            ignored_patterns: list("file_ignore_regex")?.iter().map(compile).collect::<Result<_, _>>()?,
            follow_links: settings.get("fileserver_followsymlinks")?.unwrap_or(true),
            hide_links: settings.flag("fileserver_ignoresymlinks"),
        })
    }

    fn folders(&self, saltenv: &str) -> Vec<PathBuf> {
        let named = |name| self.roots.iter().find(|(environment, _)| environment == name).map(|(_, folders)| folders);
        if let Some(folders) = named(saltenv) {
            return folders.clone();
        }
        // The name becomes part of a path, and a host may have chosen it.
        let is_plain = !saltenv.contains('/') && !["", ".", ".."].contains(&saltenv);
        let fill = |folder: &PathBuf| folder.to_string_lossy().replace(ANY_ENVIRONMENT, saltenv).into();
        named(ANY_ENVIRONMENT).filter(|_| is_plain).into_iter().flatten().map(fill).collect()
    }

    fn ignores(&self, path: &str) -> bool {
        self.ignored_globs.iter().any(|pattern| glob::matches(pattern, path))
            || self.ignored_patterns.iter().any(|pattern| pattern.is_match(path).unwrap_or(false))
    }

    /// Only regular files count: opening a pipe would never end.
    fn locate(&self, file: &TreePath) -> Result<Option<PathBuf>> {
        for root in self.folders(file.saltenv()) {
            let path = root.join(file.path());
            match fs::metadata(&path) {
                Ok(found) if found.is_file() && self.serves(&root, &path) => return Ok(Some(path)),
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Err(unreadable(&path, cause)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn serves(&self, root: &Path, path: &Path) -> bool {
        let stays_inside = || Some(path.canonicalize().ok()?.starts_with(root.canonicalize().ok()?));
        let hidden = self.ignores(&path.to_string_lossy()) || (self.hide_links && path.is_symlink());
        !hidden && (self.follow_links || stays_inside() == Some(true))
    }

    /// `above` identifies the folders on the way here, so that a link back to one of them ends the walk.
    fn walk(&self, root: &Path, folder: &str, above: &mut Vec<(u64, u64)>, listing: &mut Listing) -> Result<()> {
        let path = root.join(folder);
        let Some(identity) =
            fs::metadata(&path).ok().filter(fs::Metadata::is_dir).map(|found| (found.dev(), found.ino()))
        else {
            return Ok(());
        };
        if above.contains(&identity) {
            return Ok(());
        }
        above.push(identity);
        for entry in fs::read_dir(&path).map_err(|cause| unreadable(&path, cause))? {
            let entry = entry.map_err(|cause| unreadable(&path, cause))?;
            let Ok(name) = entry.file_name().into_string() else {
                tracing::warn!("{} is left out of the tree: its name is not UTF-8", entry.path().display());
                continue;
            };
            let name = if folder.is_empty() { name } else { format!("{folder}/{name}") };
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if self.ignores(&name) || (is_link && self.hide_links) {
                continue;
            }
            if let Some(target) = is_link.then(|| fs::read_link(entry.path()).ok()).flatten() {
                listing.links.entry(name.clone()).or_insert_with(|| target.to_string_lossy().into_owned());
            }
            let kind =
                if is_link { fs::metadata(entry.path()).map(|found| found.file_type()) } else { entry.file_type() };
            match kind {
                Ok(kind) if kind.is_dir() => {
                    if self.follow_links || !is_link {
                        self.walk(root, &name, above, listing)?;
                    }
                    listing.folders.insert(name);
                }
                Ok(kind) if kind.is_file() && self.serves(root, &entry.path()) => drop(listing.files.insert(name)),
                _ => {}
            }
        }
        above.pop();
        Ok(())
    }
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::during(format_args!("cannot read {}", path.display()), cause)
}

#[derive(Clone)]
struct Known {
    info: FileInfo,
    content: Option<Arc<[u8]>>,
}

/// Works a value out once, while those who want the same one wait and the others go on.
struct Memo<T>(Mutex<HashMap<TreePath, Arc<OnceLock<T>>>>);

impl<T: Clone> Memo<T> {
    fn get(&self, key: &TreePath, work_out: impl FnOnce() -> T) -> T {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default().clone();
        slot.get_or_init(work_out).clone()
    }
}

/// One job's view of a tree. Each file is read once for all its hosts, so they all get the same.
pub struct Tree {
    layout: Arc<Layout>,
    files: Memo<Result<Option<Known>>>,
    listings: Memo<Result<Arc<Listing>>>,
}

impl Tree {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, files: Memo(Mutex::default()), listings: Memo(Mutex::default()) }
    }

    pub fn open(&self, file: &TreePath) -> Result<File> {
        let Some(path) = self.layout.locate(file)? else { fail!("{file} was not found") };
        File::open(&path).map_err(|cause| unreadable(&path, cause))
    }

    fn known(&self, file: &TreePath) -> Result<Option<Known>> {
        self.files.get(file, || {
            let study_at = |path: PathBuf| study(&path).map_err(|cause| unreadable(&path, cause));
            self.layout.locate(file)?.map(study_at).transpose()
        })
    }
}

fn study(path: &Path) -> io::Result<Known> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let mode = metadata.mode() & 0o7777;
    if metadata.len() <= KEEP_UP_TO {
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        return Ok(Known { info: FileInfo::of(&content, mode), content: Some(content.into()) });
    }
    let (mut digest, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 256 * 1024]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
        size += length as u64;
    }
    Ok(Known { info: FileInfo { size, sha256: digest.finalize().into(), mode }, content: None })
}

impl Files for Tree {
    fn environments(&self) -> Vec<String> {
        let mut names: Vec<_> = self.layout.roots.iter().map(|(name, _)| name.clone()).collect();
        if let Some(any) = names.iter().position(|name| name == ANY_ENVIRONMENT) {
            names.remove(any);
            if !names.iter().any(|name| name == "base") {
                names.insert(any, "base".into());
            }
        }
        names
    }

    fn info(&self, file: &TreePath) -> Result<Option<FileInfo>> {
        Ok(self.known(file)?.map(|known| known.info))
    }

    fn read(&self, file: &TreePath) -> Result<Option<Arc<[u8]>>> {
        let read_again = || {
            let mut content = Vec::new();
            self.copy(file, &mut content).map(|()| content.into())
        };
        self.known(file)?.map(|known| known.content.map_or_else(read_again, Ok)).transpose()
    }

    fn list(&self, folder: &TreePath) -> Result<Arc<Listing>> {
        self.listings.get(folder, || {
            let mut listing = Listing::default();
            for root in self.layout.folders(folder.saltenv()) {
                self.layout.walk(&root, folder.path(), &mut Vec::new(), &mut listing)?;
            }
            Ok(listing.into())
        })
    }

    fn copy(&self, file: &TreePath, destination: &mut dyn io::Write) -> Result<()> {
        let copied = io::copy(&mut self.open(file)?, destination);
        copied.map(drop).map_err(|cause| Error::during(format_args!("cannot copy {file}"), cause))
    }

    fn display_name(&self, file: &TreePath) -> String {
        let Ok(Some(path)) = self.layout.locate(file) else { return file.to_string() };
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path).display().to_string()
    }
}

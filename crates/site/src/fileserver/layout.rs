use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_functions::files::Listing;
use brine_functions::{Fault, Result, TreePath};
use brine_jinja::regex::{Flags, Regex};
use brine_value::glob;

use super::unreadable;
use crate::config::{Config, Roots};

/// Stands for the name of any environment, as a key of the roots and within their paths.
const ANY_ENVIRONMENT: &str = "__env__";

/// Which files a tree has. It outlives jobs, and holds no content.
pub struct Layout {
    roots: Roots,
    ignored_globs: Vec<String>,
    ignored_patterns: Vec<Regex>,
    follow_links: bool,
    hide_links: bool,
}

impl Layout {
    pub fn new(roots: Roots, config: &Config) -> Result<Self, Fault> {
        let compile = |pattern: &String| {
            Regex::new(pattern, Flags::default()).map_err(|error| config.settings.fault("file_ignore_regex", error))
        };
        Ok(Self {
            roots,
            ignored_globs: config.keys.file_ignore_glob.clone(),
            ignored_patterns: config.keys.file_ignore_regex.iter().map(compile).collect::<Result<_, _>>()?,
            follow_links: config.keys.fileserver_followsymlinks,
            hide_links: config.keys.fileserver_ignoresymlinks,
        })
    }

    /// In the order of the config.
    pub(super) fn environments(&self) -> Vec<String> {
        let mut names: Vec<_> = self.roots.iter().map(|(name, _)| name.clone()).collect();
        if let Some(any) = names.iter().position(|name| name == ANY_ENVIRONMENT) {
            names.remove(any);
            if !names.iter().any(|name| name == "base") {
                names.insert(any, "base".into());
            }
        }
        names
    }

    pub(super) fn list(&self, folder: &TreePath) -> Result<Listing> {
        let mut listing = Listing::default();
        for root in self.folders(folder.saltenv()) {
            self.walk(&root, folder.path(), &mut Vec::new(), &mut listing)?;
        }
        Ok(listing)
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
            || self.ignored_patterns.iter().any(|pattern| matches!(pattern.search(path), Ok(Some(_))))
    }

    /// Only regular files count: opening a pipe would never end.
    pub(super) fn locate(&self, file: &TreePath) -> Result<Option<PathBuf>> {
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

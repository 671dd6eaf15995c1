//! Paths as Salt reads them from a config.

use std::env;
use std::path::{Path, PathBuf};

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// brine's folder under one of the XDG base folders.
pub fn xdg_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    let set = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    set.or_else(|| Some(env::home_dir()?.join(under_home))).map(|folder| folder.join("brine"))
}

pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The paths that match, in order. As in a shell, `*` passes over names that start with a dot.
pub fn expand_pattern(pattern: &str) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    glob::glob_with(pattern, options).into_iter().flatten().flatten().collect()
}

/// Relative paths start from the working folder.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}

/// Even an absolute path goes under `root`, unless it is there already.
pub fn under_root(root: &Path, path: &str) -> PathBuf {
    if Path::new(path).starts_with(root) { path.into() } else { root.join(path.trim_start_matches('/')) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_dir_is_put_in_front_once() {
        for path in ["cache", "/cache", "/site/cache"] {
            assert_eq!(under_root(Path::new("/site"), path), Path::new("/site/cache"));
        }
        assert_eq!(under_root(Path::new("/"), "/cache"), Path::new("/cache"));
    }
}

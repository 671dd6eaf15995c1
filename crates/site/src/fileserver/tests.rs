use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use brine_functions::{Files, Result, TreePath};
use tempfile::TempDir;

use super::snapshot::Limits;
use super::{Layout, Snapshot, Tree};

struct Site(TempDir);

impl Site {
    fn with(files: &[(&str, &str)]) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| site.write(name, text));
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Takes a snapshot of the folder `root`, and returns once the file system's coarser clock has passed that moment.
    fn snapshot(&self, limits: Option<Limits>) -> Tree {
        let mut snapshot = Snapshot::of(vec![self.path("root")], Arc::default());
        snapshot.limits = limits.unwrap_or(snapshot.limits);
        snapshot.disk();
        let taken = SystemTime::now();
        while tempfile::tempfile_in(&self.0).unwrap().metadata().unwrap().modified().unwrap() <= taken {
            std::thread::sleep(Duration::from_millis(1));
        }
        Tree::in_snapshot(Layout::of_one_root(self.path("root")).into(), snapshot.into())
    }
}

fn place(path: &str) -> TreePath {
    TreePath::new("base", path).unwrap()
}

fn text(tree: &Tree, path: &str) -> Result<Option<String>> {
    Ok(tree.read(&place(path))?.map(|bytes| String::from_utf8_lossy(&bytes).into()))
}

#[track_caller]
fn assert_refused(tree: &Tree, path: &str) {
    assert!(text(tree, path).unwrap_err().to_string().contains("has changed since the job began"));
}

#[test]
fn edits_removals_and_new_files_are_not_seen() {
    let large = "x".repeat(3 << 20);
    let site = Site::with(&[("root/a.sls", "one"), ("root/d/gone", "one"), ("root/large", &large)]);
    let tree = site.snapshot(None);
    ["root/a.sls", "root/large", "root/new"].iter().for_each(|name| site.write(name, "two"));
    fs::remove_dir_all(site.path("root/d")).unwrap();
    assert_eq!(text(&tree, "a.sls"), Ok(Some("one".into())));
    assert_eq!(text(&tree, "d/gone"), Ok(Some("one".into())));
    assert_eq!(text(&tree, "new"), Ok(None));
    assert!(text(&tree, "large") == Ok(Some(large)));
    assert_eq!(Vec::from_iter(&tree.list(&place("")).unwrap().files), ["a.sls", "d/gone", "large"]);
}

#[test]
fn what_was_not_copied_is_served_as_it_was_or_refused() {
    let files =
        ["a.sls", "edited", "same", "deep/er/same", "deep/edited/x", "swapped/x"].map(|name| format!("root/{name}"));
    let site = Site::with(&files.each_ref().map(|name| (name.as_str(), "one")));
    site.write("other/x", "two");
    let tree = site.snapshot(Some(Limits { names: 8, files: 1, bytes: 100 }));
    ["root/a.sls", "root/edited", "root/deep/edited/y"].iter().for_each(|name| site.write(name, "two"));
    fs::rename(site.path("root/swapped"), site.path("old")).unwrap();
    fs::rename(site.path("other"), site.path("root/swapped")).unwrap();
    for kept in ["a.sls", "same", "deep/er/same"] {
        assert_eq!(text(&tree, kept), Ok(Some("one".into())));
    }
    ["edited", "deep/edited/y", "swapped/x"].iter().for_each(|path| assert_refused(&tree, path));
}

#[test]
fn a_large_file_is_kept_from_its_first_use() {
    let [first, second] = ["ab", "cd"].map(|pair| pair.repeat(1 << 20));
    let site = Site::with(&[("root/first", &first), ("root/second", &second), ("root/unused", &first)]);
    let tree = site.snapshot(Some(Limits { names: 10, files: 10, bytes: 0 }));
    ["first", "second"].iter().for_each(|path| assert!(tree.info(&place(path)).unwrap().is_some()));
    ["root/first", "root/second", "root/unused"].iter().for_each(|name| site.write(name, "two"));
    assert!(text(&tree, "first") == Ok(Some(first)) && text(&tree, "second") == Ok(Some(second)));
    let (mut reader, mut end) = (tree.open(&place("first")).unwrap(), String::new());
    reader.seek(SeekFrom::Start((2 << 20) - 3)).unwrap();
    reader.read_to_string(&mut end).unwrap();
    assert_eq!(end, "bab");
    assert_refused(&tree, "unused");
}

#[test]
fn a_link_that_is_turned_to_a_new_release_is_not_followed_again() {
    let site = Site::with(&[("one/d/a", "one"), ("two/d/a", "two")]);
    symlink("one", site.path("root")).unwrap();
    let tree = site.snapshot(Some(Limits { names: 0, files: 0, bytes: 0 }));
    fs::remove_file(site.path("root")).unwrap();
    symlink("two", site.path("root")).unwrap();
    assert_eq!(text(&tree, "d/a"), Ok(Some("one".into())));
}

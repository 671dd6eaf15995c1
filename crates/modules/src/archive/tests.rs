#![allow(clippy::disallowed_methods, reason = "tests set up their own files")]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use ::tar::{Builder, EntryType, Header};
use brine_system::System;
use tempfile::TempDir;

use super::*;

/// A folder that holds the archive, an empty `target`, and `outside/secret`.
fn site(members: &[(&str, EntryType, &str)], options: &str) -> (TempDir, Archive) {
    let site = tempfile::tempdir().unwrap();
    let path = site.path().join("archive");
    let mut builder = Builder::new(File::create(&path).unwrap());
    for (name, kind, text) in members {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let content = if kind.is_file() { text.as_bytes() } else { b"" };
        header.set_link_name_literal(if kind.is_file() { "" } else { text }).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o750);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.finish().unwrap();
    for folder in ["target", "outside"] {
        fs::create_dir(site.path().join(folder)).unwrap();
    }
    std::fs::write(site.path().join("outside/secret"), "kept").unwrap();
    (
        site,
        Archive { path, format: Format::Tar, options: Options::parse(Format::Tar, options).unwrap(), password: None },
    )
}

fn assert_outside_is_untouched(site: &TempDir) {
    let secret = site.path().join("outside/secret");
    assert_eq!(site.path().join("outside").read_dir().unwrap().count(), 1);
    assert_eq!((fs::read_to_string(&secret).unwrap().as_str(), secret.metadata().unwrap().nlink()), ("kept", 1));
}

#[test]
fn members_are_stripped_excluded_and_linked() {
    let members = [
        ("/kit/bin/run", EntryType::Regular, "hi"),
        ("kit/again", EntryType::Link, "kit/bin/run"),
        ("kit/docs/a.txt", EntryType::Regular, ""),
    ];
    let (site, archive) = site(&members, "xz --strip-components 1 --exclude=doc*");
    let target = site.path().join("target");
    archive.extract(&System::default().writer(None), &target).unwrap();
    archive.extract(&System::default().writer(None), &target).unwrap();
    let again = target.join("again").metadata().unwrap();
    assert_eq!((again.nlink(), again.mode() & 0o777, again.len()), (2, 0o750, 2));
    assert_eq!(target.read_dir().unwrap().count(), 2);
}

#[test]
fn an_archive_that_leads_outside_is_refused() {
    let link = ("./door", EntryType::Symlink, "../outside");
    let archives: [&[_]; 4] = [
        &[("../outside/secret", EntryType::Regular, "lost")],
        &[link, ("door/secret", EntryType::Regular, "lost")],
        &[("twin", EntryType::Link, "../outside/secret")],
        &[("disk", EntryType::Block, "")],
    ];
    for members in archives {
        let (site, archive) = site(members, "");
        assert!(
            archive.list().is_err()
                && archive.extract(&System::default().writer(None), &site.path().join("target")).is_err(),
            "{members:?}"
        );
        assert_outside_is_untouched(&site);
    }
}

#[test]
fn a_link_in_the_target_is_never_followed() {
    for (member, is_extracted) in [
        (("door/secret", EntryType::Regular, "lost"), false),
        (("twin", EntryType::Link, "door/secret"), false),
        (("hatch", EntryType::Regular, "lost"), true),
    ] {
        let (site, archive) = site(&[member], "");
        let target = site.path().join("target");
        symlink("../outside", target.join("door")).unwrap();
        symlink("../outside/secret", target.join("hatch")).unwrap();
        assert_eq!(archive.extract(&System::default().writer(None), &target).is_ok(), is_extracted, "{member:?}");
        assert_outside_is_untouched(&site);
    }
}

#[test]
fn an_unknown_option_is_refused_by_name() {
    let fault = Options::parse(Format::Tar, "z --absolute-names").unwrap_err();
    assert_eq!(fault.to_string(), "brine does not support the archive option '--absolute-names'");
}

#![allow(clippy::disallowed_methods, reason = "tests set up their own files")]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use ::tar::{Builder, EntryType, Header};
use brine_system::System;
use tempfile::TempDir;

use super::*;
use crate::testing::Scratch;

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
    archive.extract(&System::default().writer(None), &target, &Links::default()).unwrap();
    archive.extract(&System::default().writer(None), &target, &Links::default()).unwrap();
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
                && archive
                    .extract(&System::default().writer(None), &site.path().join("target"), &Links::default())
                    .is_err(),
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
        assert_eq!(
            archive.extract(&System::default().writer(None), &target, &Links::default()).is_ok(),
            is_extracted,
            "{member:?}"
        );
        assert_outside_is_untouched(&site);
    }
}

#[test]
fn an_unknown_option_is_refused_by_name() {
    let fault = Options::parse(Format::Tar, "z --absolute-names").unwrap_err();
    assert_eq!(fault.to_string(), "brine does not support the archive option '--absolute-names'");
}

#[test]
fn what_tar_writes_unpacks_the_same() {
    let scratch = Scratch::new(
        "mkdir vm; echo start >vm/disk; truncate -s 2M vm/disk; echo middle >>vm/disk; truncate -s 4M vm/disk
         for version in 0.0 0.1 1.0; do tar --format=posix --sparse-version=$version -Scf $version.tar vm; done
         tar -Scf gnu.tar vm
         tar -Scz vm | dd of=padded.tar bs=10240 conv=sync iflag=fullblock 2>/dev/null
         { head -c 700 gnu.tar | gzip; tail -c +701 gnu.tar | gzip; } >joined.tar
         zstd -q <gnu.tar >zstd.tar",
    );
    for name in ["0.0", "0.1", "1.0", "gnu", "padded", "joined", "zstd"] {
        scratch.converge("archive.extracted", &format!("name: @/{name}, source: @/{name}.tar"));
        scratch.sh(&format!("diff -r vm {name}/vm; test $(du -k {name}/vm/disk | cut -f1) -lt 1000"));
    }
}

#[test]
fn an_archive_of_a_folders_content_leaves_the_rest_of_the_target() {
    let scratch = Scratch::new("mkdir -m 700 stage; mkdir bin; touch stage/tool bin/other; tar -C stage -cf a.tar .");
    scratch.converge("archive.extracted", "name: @/bin, source: @/a.tar, clean: true");
    assert_eq!(scratch.sh("ls bin; stat -c %a bin"), "other\ntool\n755\n");
}

#[test]
fn members_can_be_picked_and_go_through_the_targets_own_links() {
    let scratch = Scratch::new(
        "mkdir -p r-1/bin root/usr/bin; ln -s usr/bin root/bin; touch r-1/bin/tool r-1/README; tar -cf a.tar r-1",
    );
    let args = "name: @/root, source: @/a.tar, enforce_toplevel: false, options: --strip-components=1 --wildcards";
    assert_eq!(scratch.refusal("archive.extracted", &format!("{args} */bin none")), "the archive has no member 'none'");
    scratch.converge("archive.extracted", &format!("{args} */bin, force: true"));
    assert_eq!(scratch.sh("cd root; find . ! -type d | sort"), "./bin\n./usr/bin/tool\n");
}

#[test]
fn the_owner_gets_the_members_and_the_folders_made_for_them() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: giving a file away needs root");
    }
    let scratch = Scratch::new("mkdir -p usr/app out/usr; touch usr/app/f out/usr/other; tar -cf a.tar usr/app/f");
    scratch.converge("archive.extracted", "name: @/out, source: @/a.tar, user: 4242");
    assert_eq!(scratch.sh("find out -uid 4242"), "out/usr/app\nout/usr/app/f\n");
}

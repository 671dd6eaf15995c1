//! What users have stored has to open for ever. `format-1/` holds one record of each kind.

use std::fs;
use std::path::Path;
use std::process::Command;

use brine_store::backlog::Submitted;
use brine_store::tokens::TokenDigest;

use crate::samples::{hear, story, submission};
use crate::site::Site;

fn with_samples(site: Site) -> Site {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/format-1");
    assert!(Command::new("cp").arg("-R").arg(samples).arg(&site.folder).status().unwrap().success());
    site
}

#[test]
fn the_files_of_format_1_open() {
    let site = with_samples(Site::embedded());
    let store = site.store();
    let login = store.tokens.get(&TokenDigest::of("token")).unwrap().unwrap();
    assert_eq!((&*login.user, &*login.eauth, &login.groups[..]), ("ada", "pam", &["ops".to_owned()][..]));
    assert_eq!(store.boots.last("web").unwrap().as_deref(), Some("first"));

    // A crash came between the record and all that follows it.
    store.backlog.enlist().unwrap();
    let share = store.backlog.claim(1).unwrap().remove(0);
    assert_eq!((&share.hosts[..], share.is_adopted), (&["web".to_owned()][..], true));
    assert_eq!(story(&store, "accepted"), ["started"]);
    assert_eq!(store.backlog.submit(Some("key"), &submission("a", &["web"])).unwrap(), Submitted::KeyTaken);
}

#[test]
fn a_record_of_a_newer_format_is_refused_by_name() {
    let site = with_samples(Site::embedded());
    let record = fs::read_dir(site.folder.join("boots")).unwrap().next().unwrap().unwrap().path();
    fs::write(&record, r#"{"format":2,"record":[]}"#).unwrap();
    let expected = format!("{} has format 2, which needs a newer brine", record.display());
    assert_eq!(site.store().boots.last("web").unwrap_err().to_string(), expected);
}

#[test]
fn an_embedded_store_admits_one_daemon() {
    let site = Site::embedded();
    let first = site.store();
    first.backlog.enlist().unwrap();
    assert!(site.store().backlog.enlist().unwrap_err().to_string().contains("several need a shared `store`"));
}

#[test]
fn a_spool_of_format_1_is_delivered_and_a_damaged_file_stays() {
    let site = with_samples(Site::shared());
    let damaged = site.folder.join("spool/0");
    fs::write(&damaged, "nonsense").unwrap();
    let neighbour = site.neighbour();
    let follower = neighbour.store();
    let mut news = follower.feed.follow().unwrap();
    assert_eq!(story(&site.store(), "spooled"), ["started", "state", "web=True", "ended"]);
    assert_eq!(hear(&mut news, 3)[2], "spooled ended");
    let left: Vec<_> = fs::read_dir(site.folder.join("spool")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(left, [damaged]);
}

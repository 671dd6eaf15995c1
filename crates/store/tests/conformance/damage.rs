//! One damaged or deleted record costs only its own job.

use std::fs;
use std::os::unix::fs::FileExt;

use brine_value::Value;

use crate::samples::{begin, complete, end, hear, jid, story, submission};
use crate::site::{SERVER, Site};

on_both! { a_damaged_record_of_the_backlog_holds_up_no_other }

fn a_damaged_record_of_the_backlog_holds_up_no_other(site: &Site) {
    let earlier = site.store();
    ["a", "b", "c"].into_iter().for_each(|job| _ = earlier.backlog.submit(None, &submission(job, &["web"])).unwrap());
    drop(earlier);
    // The journal of `b` is lost too.
    if site.url.is_some() {
        let sql = "UPDATE brine.submission SET body = 'xx' || jid::bytea WHERE jid < 'c'; DELETE FROM brine.entry WHERE jid = 'b'";
        SERVER.sql(site.url(), sql).unwrap();
    } else {
        ["backlog/a", "backlog/b", "jobs/b.jsonl"]
            .iter()
            .for_each(|name| fs::write(site.folder.join(name), [0; 9]).unwrap());
    }
    let store = site.store();
    let _changes = store.backlog.enlist().unwrap();
    let shares = store.backlog.claim(10).unwrap();
    let claimed: Vec<_> =
        shares.iter().map(|it| (it.submission.start.jid.clone(), it.submission.order == Value::Null)).collect();
    assert_eq!(claimed, [(jid("a"), true), (jid("c"), false)]);
    shares.into_iter().for_each(|share| complete(&store, share, "done"));
    assert_eq!((store.backlog.length().unwrap(), store.journal.active().unwrap()), (0, Vec::new()));
}

#[test]
fn a_damaged_journal_hides_no_other_and_keeps_its_sound_lines() {
    let site = Site::embedded();
    let store = site.store();
    ["a", "b", "c"].into_iter().for_each(|job| end(begin(&store, job)));
    let file = fs::OpenOptions::new().write(true).open(site.folder.join("jobs/a.jsonl")).unwrap();
    file.write_all_at(&[0; 64], 0).unwrap();
    fs::write(site.folder.join("jobs/b.jsonl"), "{\"format\":9}\n").unwrap();
    assert_eq!(store.journal.starts().unwrap().len(), 1);
    assert_eq!(story(&store, "a"), ["state", "web=True", "ended"]);
}

#[test]
fn a_deleted_folder_of_journals_is_followed_again_and_running_jobs_keep_theirs() {
    let site = Site::embedded();
    let store = site.store();
    let mut news = store.feed.follow().unwrap();
    let running = begin(&store, "a");
    assert_eq!(hear(&mut news, 1), ["a started"]);
    fs::remove_dir_all(site.folder.join("jobs")).unwrap();
    end(running);
    assert_eq!(hear(&mut news, 2), ["a web=True", "a ended"]);
    assert_eq!(story(&store, "a"), ["started", "state", "web=True", "ended"]);
    end(begin(&store, "b"));
    assert_eq!(hear(&mut news, 3)[2], "b ended");
}

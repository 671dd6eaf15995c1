//! The database goes away. Each test has a server of its own to stop.

use std::fs;
use std::time::{Duration, Instant};

use brine_store::postgres::{Postgres, Settings};
use rustix::process::Signal;

use crate::other::Other;
use crate::queue::{block_on, lines, ticket, turn};
use crate::samples::{begin, complete, end, hear, jid, returned, story, submission};
use crate::site::{LEASE, Site, eventually, here, server};

const PATIENCE: Duration = Duration::from_secs(1);

fn spooled(site: &Site) -> Vec<std::path::PathBuf> {
    fs::read_dir(site.folder.join("spool")).unwrap().map(|file| file.unwrap().path()).collect()
}

#[test]
fn results_are_kept_and_new_jobs_wait_and_then_fail() {
    let server = server();
    let site = Site::on(&server);
    let leaving_site = site.neighbour();
    let hasty = Postgres::open(Settings { patience: PATIENCE, ..leaving_site.settings() }).unwrap();
    let (staying, leaving) = (site.store(), hasty.store());
    let mut news = staying.feed.follow().unwrap();
    let logs = [begin(&staying, "stays"), begin(&leaving, "leaves")];
    logs.iter().for_each(|log| log.make_durable().unwrap());
    staying.backlog.submit(None, &submission("async", &["web", "db"])).unwrap();
    let share = staying.backlog.claim(2).unwrap().remove(0);
    assert_eq!(hear(&mut news, 3).len(), 3);
    let (held, next) = block_on(async { (turn(ticket(&hasty, "a").await).await, ticket(&hasty, "b").await) });

    server.stop().unwrap();
    logs.into_iter().for_each(end);
    // Another daemon could not see the spool, so the host has to keep its record.
    share.log.append(&returned("web", "kept")).unwrap();
    assert!(share.log.make_durable().unwrap_err().to_string().starts_with("cannot reach the store"));
    complete(&staying, share, "later");

    let began = Instant::now();
    let refusal = leaving.journal.begin(&jid("new")).err().unwrap().to_string();
    assert!(began.elapsed() >= PATIENCE);
    assert!(
        refusal.contains("Connection refused") && refusal.ends_with("gave up after 1 s (store_timeout)"),
        "{refusal}"
    );
    // A job that was waiting for a host is left to the host's lock.
    drop((held, block_on(turn(next))));
    drop((hasty, leaving));
    let left: Vec<_> = spooled(&leaving_site).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| staying.journal.begin(&jid("new")).unwrap().is_some());
        server.start(here()).unwrap();
        assert!(waiting.join().unwrap());
    });
    assert_eq!(
        hear(&mut news, 5),
        ["stays web=True", "stays ended", "async web=kept", "async db=later", "async ended"]
    );
    assert_eq!(staying.backlog.length().unwrap(), 0);
    assert_eq!(story(&staying, "leaves"), ["started"]);

    // The second time is as if the first process had been killed between the commit and the removal.
    for _ in 0..2 {
        left.iter().for_each(|(content, path)| fs::write(path, content).unwrap());
        assert_eq!(story(&leaving_site.store(), "leaves"), ["started", "state", "web=True", "ended"]);
    }
    assert_eq!([spooled(&site).len(), spooled(&leaving_site).len()], [0, 0]);
    let _log = begin(&staying, "last");
    assert_eq!(hear(&mut news, 3), ["leaves web=True", "leaves ended", "last started"]);
}

#[test]
fn after_a_restart_the_living_have_time_to_renew() {
    let server = server();
    let site = Site::on(&server);
    site.store().backlog.submit(None, &submission("a", &["web"])).unwrap();
    let others = [Other::playing("daemon", &site), Other::playing("holder", &site)];
    let waiter = site.queue();
    let next = block_on(ticket(&*waiter, "next"));
    others.iter().for_each(|other| other.signal(Signal::STOP));
    // A crash may lose the newest places in a line.
    server.sql(site.url(), "CHECKPOINT").unwrap();
    server.stop().unwrap();
    std::thread::sleep(LEASE + LEASE / 4);
    server.start(here()).unwrap();

    // Every lease has run out by now, and a newcomer knows nothing of the outage.
    let newcomer = Postgres::open(site.settings()).unwrap();
    assert!(newcomer.store().backlog.claim(1).unwrap().is_empty());
    assert_eq!(block_on(lines(&newcomer)), ["web: other next"]);
    // Those who do not come back lose what they had.
    assert!(eventually(|| newcomer.store().backlog.claim(1).unwrap().pop()).is_adopted);
    drop(block_on(turn(next)));
}

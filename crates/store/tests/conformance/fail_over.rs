//! Several servers, and PgBouncer before them.

use std::net::TcpListener;

use crate::connecting::complaint;
use crate::queue::{block_on, ticket, turn};
use crate::samples::{begin, complete, end, hear, story, submission};
use crate::site::{SERVER, Site, here, race, server};

#[test]
fn work_goes_on_when_the_standby_is_promoted() {
    let primary = server();
    let (url, standby) = (primary.database().unwrap(), primary.standby(here()).unwrap());
    // It takes connections, and never says a word.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let mute_port = mute.local_addr().unwrap().port().to_string();
    let site = Site::at(Some(primary.through(&url, &[&standby.port, &primary.port])));
    let store = site.store();
    let mut news = store.feed.follow().unwrap();
    let log = begin(&store, "direct");
    log.make_durable().unwrap();
    store.backlog.submit(Some("key"), &submission("async", &["web"])).unwrap();
    let claimed = store.backlog.claim(1).unwrap().remove(0);
    assert_eq!(hear(&mut news, 2), ["direct started", "async started"]);

    primary.stop().unwrap();
    end(log);
    standby.promote().unwrap();
    complete(&store, claimed, "once");
    assert_eq!(hear(&mut news, 4), ["direct web=True", "direct ended", "async web=once", "async ended"]);

    let url = primary.through(&url, &[&primary.port, &mute_port, &standby.port]);
    let newcomer = Site::at(Some(format!("{url}?connect_timeout=2&target_session_attrs=read-write")));
    assert_eq!(story(&newcomer.store(), "direct"), ["started", "state", "web=True", "ended"]);
    assert!(!newcomer.store().backlog.take_key("key").unwrap());
}

#[test]
fn a_pooler_in_session_mode_carries_more_callers_than_it_has_sessions() {
    let port = SERVER.pooler(here(), &["default_pool_size = 3"]).unwrap();
    let site = Site::at(Some(SERVER.through(&SERVER.database().unwrap(), &[&port])));
    let wrong = complaint(&site.url().replace("pass%2Fword", "sesame"));
    assert!(wrong.starts_with("cannot use") && wrong.contains("authentication failed"), "{wrong}");

    let store = site.store();
    let mut news = store.feed.follow().unwrap();
    end(begin(&store, "a"));
    assert_eq!(hear(&mut news, 3), ["a started", "a web=True", "a ended"]);
    let taken =
        race(8, |number| (0..20).filter(|key| store.backlog.take_key(&format!("{number} {key}")).unwrap()).count());
    assert_eq!(taken, [20; 8]);
    drop((news, store));
    let queue = site.queue();
    block_on(async { drop(turn(ticket(&*queue, "a").await).await) });
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_any_change() {
    for settings in [
        &["pool_mode = transaction"][..],
        &["pool_mode = statement"],
        &["pool_mode = transaction", "server_reset_query_always = 1"],
    ] {
        let (url, port) = (SERVER.database().unwrap(), SERVER.pooler(here(), settings).unwrap());
        let complaint = complaint(&SERVER.through(&url, &[&port]));
        assert!(complaint.starts_with("cannot use") && complaint.contains("needs pool_mode = session"), "{complaint}");
        assert_eq!(SERVER.sql(&url, "SELECT to_regnamespace('brine')").unwrap(), "");
    }
}

use std::collections::HashMap;

use brine_store::feed::{Announcement, News};
use brine_value::map;

use crate::samples::{AWKWARD, begin, end, hear};
use crate::site::{Site, eventually, race};

on_both! {
    milestones_come_from_the_call_on,
    an_announcement_reaches_each_follower_whole,
    a_slow_follower_misses_nothing_and_holds_up_nobody,
}

fn milestones_come_from_the_call_on(site: &Site) {
    let (store, follower) = (site.store(), site.store());
    end(begin(&store, "over"));
    let running = begin(&store, "running");
    running.make_durable().unwrap();
    let mut news = follower.feed.follow().unwrap();
    end(running);
    // Nothing asks for this one to be written.
    let _next = begin(&store, "next");
    assert_eq!(hear(&mut news, 3), ["running web=True", "running ended", "next started"]);
}

fn an_announcement_reaches_each_follower_whole(site: &Site) {
    let store = site.store();
    drop(store.feed.follow().unwrap());
    let followers = [store.feed.follow().unwrap(), store.feed.follow().unwrap()];
    // More than a notification can carry.
    let data = map! { "text" => AWKWARD.repeat(1000) }.into();
    let announcement = Announcement { tag: AWKWARD.into(), data, host: Some("web".into()) };
    store.feed.announce(&announcement).unwrap();
    for mut news in followers {
        assert_eq!(eventually(|| news.try_recv().ok()), News::Announced(announcement.clone()));
    }
}

fn a_slow_follower_misses_nothing_and_holds_up_nobody(site: &Site) {
    const WRITERS: usize = 4;
    const JOBS: usize = 25;
    let follower = site.store();
    let (mut quick, mut slow) = (follower.feed.follow().unwrap(), follower.feed.follow().unwrap());
    let heard_meanwhile = std::thread::scope(|scope| {
        let listening = scope.spawn(|| hear(&mut quick, WRITERS * JOBS * 3));
        race(WRITERS, |writer| {
            let store = site.store();
            (0..JOBS).for_each(|job| end(begin(&store, &format!("{writer}-{job}"))));
        });
        listening.join().unwrap()
    });
    for heard in [heard_meanwhile, hear(&mut slow, WRITERS * JOBS * 3)] {
        let mut stories: HashMap<_, Vec<_>> = HashMap::new();
        for (job, event) in heard.iter().filter_map(|line| line.split_once(' ')) {
            stories.entry(job).or_default().push(event);
        }
        assert!(stories.values().all(|story| *story == ["started", "web=True", "ended"]), "{stories:?}");
    }
}

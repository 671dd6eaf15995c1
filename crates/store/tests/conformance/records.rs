use brine_store::tokens::{Login, TokenDigest};
use jiff::{SignedDuration, Timestamp};

use crate::samples::AWKWARD;
use crate::site::{Site, race};

on_both! {
    a_token_works_until_it_expires_or_is_removed,
    a_boot_is_news_once,
}

fn a_token_works_until_it_expires_or_is_removed(site: &Site) {
    let (store, reader) = (site.store(), site.store());
    let login = |hours| Login {
        user: AWKWARD.into(),
        eauth: "file".into(),
        groups: vec!["ops".into()],
        start: Timestamp::now(),
        expire: Timestamp::now() + SignedDuration::from_hours(hours),
        password_digest: Some("digest".into()),
    };
    let ([good, expired, unknown], valid) = (["a", "b", "c"].map(TokenDigest::of), login(1));
    store.tokens.put(&good, &valid).unwrap();
    store.tokens.put(&expired, &login(-1)).unwrap();
    for _ in 0..2 {
        let found = [&good, &expired, &unknown].map(|token| reader.tokens.get(token).unwrap());
        assert_eq!(found, [Some(valid.clone()), None, None]);
        store.tokens.prune().unwrap();
    }
    [&good, &unknown].into_iter().for_each(|token| reader.tokens.remove(token).unwrap());
    assert_eq!(store.tokens.get(&good).unwrap(), None);
}

fn a_boot_is_news_once(site: &Site) {
    let store = site.store();
    assert_eq!(store.boots.last(AWKWARD).unwrap(), None);
    for boot in ["first", AWKWARD] {
        let told = race(4, |_| store.boots.record(AWKWARD, boot).unwrap());
        assert_eq!(told.iter().filter(|&&is_news| is_news).count(), 1);
        assert_eq!(site.store().boots.last(AWKWARD).unwrap().as_deref(), Some(boot));
    }
    assert!(store.boots.record("another", AWKWARD).unwrap());
}

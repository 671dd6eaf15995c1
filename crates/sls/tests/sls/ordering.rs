use std::collections::HashMap;

use brine_engine::RequisiteKind;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::site::Site;

#[test]
fn a_requisite_is_drawn_forward_by_one_link() {
    let site = Site::of(
        "a: {test.nop: [{require: [b]}]}\nx: test.nop\nb: {test.nop: [{require: [c]}]}\ny: test.nop\nc: test.nop",
    );
    assert_eq!(site.ids("state.apply s"), ["x", "c", "b", "a", "y"]);
}

#[test]
fn without_automatic_order_states_run_by_name() {
    let site = Site::of("b: test.nop\nc: {test.nop: [{order: 1}]}\na: test.nop").with_opts("state_auto_order: false");
    assert_eq!(site.ids("state.apply s"), ["c", "a", "b"]);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let links: String = (0..20_000).map(|n| format!("s{n}: {{test.nop: [{{require: [s{}]}}]}}\n", n + 1)).collect();
    let results = Site::of(&(links + "s20000: test.nop")).run("state.apply s");
    assert!(results.iter().rev().enumerate().all(|(n, result)| result.id == format!("s{n}") && result.ran));
    assert_eq!(results.len(), 20_001);
}

/// How to write that one state comes after another: the keyword, and whether the earlier one carries it.
type Link = (&'static str, bool);

fn link() -> impl Strategy<Value = Link> {
    let forward = RequisiteKind::WRITTEN.map(|kind| (kind.keyword(), kind == RequisiteKind::Prereq));
    let reversed = ["require_in", "watch_in", "onchanges_in", "onfail_in"].map(|keyword| (keyword, true));
    select([&forward[..], &reversed].concat())
}

fn state() -> impl Strategy<Value = (&'static str, Vec<(Index, Link)>)> {
    let extras = ["", "{order: first},", "{order: last},", "{order: -3},", "{order: 7},", "{parallel: true},"];
    (select(extras.to_vec()), prop::collection::vec((any::<Index>(), link()), 0..3))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3008), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_state_runs_once_and_after_its_requisites(
        states in prop::collection::vec(state(), 1..20),
        written in Just(Vec::from_iter(0..20_usize)).prop_shuffle(),
    ) {
        let mut arguments = vec![HashMap::<_, Vec<_>>::new(); states.len()];
        let mut pairs = Vec::new();
        for (later, (_, links)) in states.iter().enumerate().skip(1) {
            // What a state is predicted from must not wait for that prediction.
            let links = match links.iter().find(|(_, (keyword, _))| *keyword == "prereq") {
                Some(prereq) => std::slice::from_ref(prereq),
                None => links,
            };
            for (earlier, (keyword, is_on_earlier)) in links {
                let earlier = earlier.index(later);
                let (holder, target) = if *is_on_earlier { (earlier, later) } else { (later, earlier) };
                arguments[holder].entry(keyword).or_default().push(format!("s{target}"));
                pairs.push((earlier, later));
            }
        }
        let declare = |n: usize| {
            let requisites: String = arguments[n].iter().map(|(key, ids)| format!("{{{key}: {ids:?}}},")).collect();
            format!("s{n}: {{test.succeed_with_changes: [{}{requisites}]}}\n", states[n].0)
        };
        let site = Site::of(&written.into_iter().filter(|&n| n < states.len()).map(declare).collect::<String>());

        let ids = site.ids("state.apply s");
        let position = |n| ids.iter().position(|id| *id == format!("s{n}")).unwrap();
        prop_assert!(pairs.iter().all(|&(earlier, later)| position(earlier) < position(later)));
        let mut reported: Vec<_> = site.run("state.apply s").into_iter().map(|result| result.id).collect();
        reported.sort_by_key(|id| ids.iter().position(|known| known == id));
        prop_assert_eq!(reported, ids);
    }
}

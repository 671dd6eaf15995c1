use brine_engine::{Outcome, StateResult};
use brine_value::Value;

use crate::site::{Site, mapping};

/// Each ID, then `!` if it failed, `?` if it would change, `+` if it has changes and `-` if it was not tried.
fn summary(results: &[StateResult]) -> String {
    let describe = |result: &StateResult| {
        let would_change = result.report.outcome == Outcome::WouldChange;
        let marks =
            [(result.failed(), "!"), (would_change, "?"), (!result.report.changes.is_empty(), "+"), (!result.ran, "-")];
        marks.into_iter().filter(|(applies, _)| *applies).fold(result.id.clone(), |text, (_, mark)| text + mark)
    };
    results.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_failure_spreads_along_requisites() {
    let site = Site::of(
        "bad: test.fail_without_changes\nok: test.nop\na: {test.nop: [{require: [bad, ok]}]}\n\
         b: {test.nop: [{watch: [a]}]}\nc: {test.nop: [{require_any: [bad, ok]}]}\nd: {test.nop: [{onfail: [b]}]}",
    );
    let results = site.run("state.apply s");
    assert_eq!(summary(&results), "bad! ok a!- b!- c d");
    assert_eq!(results[2].report.comment, "One or more requisite failed: s.bad");
}

#[test]
fn a_guard_holds_back_the_reaction_too() {
    let site = Site::of(
        "a: test.succeed_with_changes\nheld: {test.nop: [{watch: [a]}, {onlyif: 'true'}, {creates: /}]}\n\
         free: {test.nop: [{watch: [a]}, {unless: ['true', 'false']}]}",
    );
    let results = site.run("state.apply s");
    assert_eq!(summary(&results), "a+ held free+");
    assert_eq!(results[1].report.comment, "onlyif condition is true\n/ exists");
}

#[test]
fn a_failed_preparation_fails_the_change_that_it_was_for() {
    let site = Site::of("change: test.succeed_with_changes\ndrain: {test.fail_without_changes: [{prereq: [change]}]}");
    assert_eq!(summary(&site.run("state.apply s")), "drain! change!-");
}

#[test]
fn failhard_ends_a_real_run_but_listeners_still_hear() {
    let sls = "a: {test.succeed_with_changes: [{listen_in: [{test: c}]}]}\n\
        soft: {test.fail_without_changes: [{failhard: false}]}\nb: test.fail_without_changes\nc: test.nop";
    let site = Site::of(sls).with_opts("failhard: true");
    assert_eq!(summary(&site.run("state.apply s")), "a+ soft! b! listener_c+");
    assert_eq!(summary(&site.run("state.test s")), "a?+ soft! b! c listener_c+");
}

#[test]
fn what_a_stopped_run_left_open_is_accounted_for() {
    let site = Site::of("a: test.succeed_with_changes\nb: test.nop\nc: {test.nop: [{listen: [a]}]}");
    let results = site.run_until("state.apply s", 1);
    assert_eq!(summary(&results), "a+");
    let plan = site.plan("state.apply s");
    let missing = plan.missing_results(&results, &[plan.steps[1].tag()], "the host is gone");
    assert_eq!(summary(&missing), "b! c!- listener_c!-");
    assert_eq!(missing[0].report.comment, "This state was started, but its outcome is unknown: the host is gone");
    assert_eq!(
        (missing[1].report.comment.as_str(), missing[1].run_number),
        ("This state was not run: the host is gone", 2)
    );
}

#[test]
fn parallel_states_overlap_up_to_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let state = |id, command| {
        format!(
            "{id}: {{cmd.run: [{{name: '{command}'}}, {{cwd: {:?}}}, {{parallel: true}}, {{timeout: 60}}]}}\n",
            folder.path()
        )
    };
    let meet = state("a", "touch a; until test -e b; do sleep 0.01; done")
        + &state("b", "touch b; until test -e a; do sleep 0.01; done");
    assert_eq!(summary(&Site::of(&(meet + "c: {test.nop: [{onchanges: [a, b]}]}")).run("state.apply s")), "a+ b+ c");

    let alone = ["a", "b", "c"].map(|id| state(id, "mkdir busy && sleep 0.05 && rmdir busy")).concat();
    assert_eq!(summary(&Site::of(&alone).with_opts("state_max_parallel: 1").run("state.apply s")), "a+ b+ c+");
}

#[test]
fn retry_keeps_each_attempts_comment() {
    let site = Site::of("a: {test.fail_without_changes: [{retry: {attempts: 2, interval: 0}}]}");
    let expected = "Attempt 1: Returned a result of \"False\", with the following comment: \"Failure!\"\nFailure!";
    assert_eq!(site.run("state.apply s")[0].report.comment, expected);
}

#[test]
fn slots_see_reloaded_grains() {
    let site = Site::of(
        "a: {test.nop: [{name: '__slot__:salt:grains.get(os) ~ !'}, {reload_grains: true}]}\n\
         b: {test.nop: [{name: '__slot__:salt:grains.get(os)'}]}",
    );
    assert_eq!(Vec::from_iter(site.run("state.apply s").into_iter().map(|result| result.name)), ["Debian!", "Reread"]);
}

#[test]
fn a_bad_value_fails_only_its_own_state() {
    let site = Site::of(
        "a: {test.nop: [{umask: 999}]}\nb: {test.nop: [{retry: {attempts: x}}]}\nc: {test.nop: [{unless: {a: b}}]}\nd: test.nop",
    );
    assert_eq!(summary(&site.run("state.apply s")), "a! b! c! d");
}

#[test]
fn a_result_becomes_salts_dictionary() {
    let mut result =
        Site::of("a: {test.succeed_with_changes: [{no_log: true}]}").run("state.apply s").remove(0).to_map();
    assert!(matches!(
        (result.remove("start_time"), result.remove("duration")),
        (Some(Value::Str(_)), Some(Value::Float(_)))
    ));
    let expected = "{name: &x '**********', changes: {testing: {old: *x, new: *x}}, result: true, comment: *x, \
        __sls__: s, __run_num__: 0, __id__: a}";
    assert_eq!(result, mapping(expected));
}

#[test]
fn a_panic_fails_its_state_with_the_place_and_without_the_message() {
    use brine_engine::{CheckResult, Library, State};

    static CRASHING: Library = Library(&[&[
        State { name: "test.nop", doc: "", params: &[], check: |_, _| panic!("a secret"), react: None },
        State {
            name: "test.succeed_without_changes",
            doc: "",
            params: &[],
            check: |_, _| Ok(CheckResult::unchanged("fine")),
            react: None,
        },
    ]]);
    let site = Site::of("a: test.nop\nb: {test.nop: [parallel: true]}\nc: test.succeed_without_changes");
    let results = site.run_with(&CRASHING, &site.plan("state.apply s"), usize::MAX);
    assert_eq!(results.iter().map(|result| result.failed()).collect::<Vec<_>>(), [true, true, false]);
    for comment in results[..2].iter().map(|result| &result.report.comment) {
        assert!(
            comment.starts_with(&format!("test.nop crashed at {}:", file!())) && !comment.contains("secret"),
            "{comment}"
        );
    }
}

use brine_functions::{Args, TreePath};
use brine_sls::{Request, needed_files};

use crate::site::{Site, data, mapping};

#[test]
fn includes_run_first_and_once_even_in_a_cycle() {
    let site = Site::new([
        ("app/init.sls", "include: [.conf, 'lib.*', {dev: tool}]\napp: test.nop"),
        ("app/conf.sls", "include: [app, ..lib.b]\nconf: test.nop"),
        ("lib/a.sls", "a: test.nop"),
        ("lib/b.sls", "b: test.nop"),
        ("tool.sls?saltenv=dev", "tool: test.nop"),
    ]);
    assert_eq!(site.ids("state.apply app"), ["b", "conf", "a", "tool", "app"]);
    assert_eq!(site.ids("state.apply app exclude=lib.*,tool"), ["conf", "app"]);
}

#[test]
fn extend_replaces_arguments_and_adds_to_requisites() {
    let site = Site::new([
        ("base.sls", "a:\n  pkg.installed: [{name: x}, {version: 1}, {require: [b]}]"),
        ("s.sls", "include: [base]\nextend:\n  x:\n    pkg.latest: [{version: 2}, {require: [c]}]"),
    ]);
    let items = site.show("state.show_sls s").get("a").unwrap().get("pkg").unwrap().clone();
    assert_eq!(items, data("[{name: x}, {version: 2}, {require: [b, c]}, latest, {order: 10000}]"));
}

#[test]
fn use_lends_what_is_not_set_but_no_requisite() {
    let site = Site::of(
        "z: test.nop\n\
         a: {test.nop: [{x: 1}, {y: 1}, {require: [z]}]}\n\
         b: {test.nop: [{y: 2}, {use: [{test: a}]}]}",
    );
    let plan = site.plan("state.apply s");
    assert_eq!(plan.steps[2].arguments, mapping("{x: 1, y: 2, use: [{test: a}], order: 10002}"));
}

#[test]
fn sls_id_takes_what_the_state_depends_on_and_checks_nothing_else() {
    let site = Site::of(
        "a: test.nop\nb: {test.nop: [{onchanges: [a]}]}\nother: lacking.state\n\
         c: {test.nop: [{require: [b]}]}\nd: {test.nop: [{require: [c]}]}",
    );
    assert_eq!(site.ids("state.sls_id c s"), ["a", "b", "c"]);
    assert_eq!(
        site.faults("state.sls_id othre s"),
        ["the job's arguments: no state has the ID 'othre'; did you mean 'other'?"]
    );
}

#[test]
fn questions_about_a_tree_are_answered() {
    let site = Site::new([("s.sls", "a: lacking.state\nb: test.nop"), ("top.sls", "base: {'*': [s]}")]);
    let calls = ["sls_exists s", "sls_exists t", "id_exists a,b s", "id_exists a,c s", "show_states"];
    let answers: Vec<_> = calls.map(|call| site.show(&format!("state.{call}")).to_string()).into();
    assert_eq!(answers, ["True", "False", "True", "False", "['s']"]);
    let usage = "base: {used: [s], unused: [top], count_all: 2, count_used: 1, count_unused: 1}";
    assert_eq!(site.show("state.show_state_usage"), data(usage));
}

#[test]
fn what_salt_ignores_is_a_warning() {
    let site = Site::of("a:\n  test.nop:\n    - name: 7\n    - x: 1\n    - x: 2\n    - require_in: [nobody]");
    assert_eq!(
        site.plan("state.apply s exlcued=a").steps[0].warnings,
        [
            "salt://s.sls:6: require_in 'nobody' matches no state, so it has no effect",
            "salt://s.sls:3: the name is an integer, not a string, so the ID stands in for it",
            "salt://s.sls:5: 'x' is given more than once, and only the last counts",
            "the job's arguments: the unknown argument 'exlcued' has no effect; did you mean 'exclude'?",
        ]
    );
}

#[test]
fn a_call_is_read_before_any_host_is_known() {
    let parse = |function, args| Request::parse(function, args).map(|parsed| parsed.map_err(|error| error.to_string()));
    assert!(parse("test.ping", Args::default()).is_none());
    let error = |function, args| parse(function, args).unwrap().unwrap_err();
    assert_eq!(error("state.sls", Args::default()), "state.sls: the argument 'mods' is missing");
    assert_eq!(
        error("state.aply", Args::default()),
        "the function 'state.aply' is not available; did you mean 'state.apply'?"
    );
    let mock = Args::default().with("mock", true);
    assert_eq!(error("state.apply", mock), "state.apply: brine does not support the argument 'mock'");

    let args = Args::positional(["test.nop", "a"]).with("pillar", mapping("k: v")).with("concurrent", true);
    let request = parse("state.single", args).unwrap().unwrap();
    assert!(request.runs_states() && request.is_concurrent());
    assert_eq!(request.pillar_options().overrides, mapping("k: v"));
}

#[test]
fn a_plan_names_the_files_that_it_needs() {
    let sls = "a:\n  test.nop:\n    - source: [salt://gone, {'salt://one?saltenv=dev': hash}]\n    - folder: salt://d";
    let site = Site::new([("s.sls", sls), ("d/x", ""), ("d/e/y", ""), ("unrelated", "")]);
    let needed = needed_files(&site.plan("state.apply s"), &site.0);
    let files: Vec<_> = needed.files.iter().map(TreePath::to_string).collect();
    assert_eq!(files, ["salt://d/e/y", "salt://d/x", "salt://gone", "salt://one?saltenv=dev"]);
    assert_eq!(Vec::from_iter(needed.folders), [TreePath::new("base", "d").unwrap()]);
}

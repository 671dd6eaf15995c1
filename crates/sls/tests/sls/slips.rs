//! A slip in a call or a state never makes a real change.

#![cfg(test)]

use brine_functions::Args;
use brine_sls::{Prepared, Request};
use brine_value::argument;

use crate::site::Site;

/// Returns why the call is refused before any host is asked. A word without `=` is an unnamed argument.
fn refusal(call: &str) -> String {
    let (mut words, mut args) = (call.split(' '), Args::default());
    let function = words.next().expect("a function");
    for word in words {
        match argument::split_keyword(word) {
            Some((key, value)) => args = args.with(key, argument::parse(value)),
            None => args.positional.push(argument::parse(word)),
        }
    }
    Request::parse(function, args).expect("a state function").expect_err("a refusal").to_string()
}

#[test]
fn a_call_that_nearly_asks_for_a_preview_is_refused() {
    for call in ["state.apply s", "state.highstate", "state.sls s", "state.sls_id a s", "state.single cmd.run x"] {
        for word in ["tset=True", "Test=True", "tes=True", "test=", "test=Ture"] {
            assert!(refusal(&format!("{call} {word}")).contains("'test'"), "{call} {word}");
        }
    }
    assert!(refusal("state.apply s dry_run=True").contains("test=True"));
    assert!(refusal("state.apply mod=s").contains("did you mean 'mods'?"));
    assert!(refusal("state.apply s exlcude=a").contains("did you mean 'exclude'?"));
    assert!(refusal("state.apply mods=").contains("names no SLS"));

    let site = Site::of("a: test.nop");
    let previews = |call| site.plan(call).test;
    assert_eq!(["state.apply s test=true", "state.apply s test='no'"].map(previews), [true, false]);
    assert!(site.plan("state.apply s colour=red").steps[0].warnings[0].contains("'colour' has no effect"));
    assert_eq!(site.ids("state.single file.append /f text=a"), ["/f"]);
}

#[test]
fn a_state_with_a_slip_stops_the_run() {
    for (state, problem) in [
        ("cmd.run: [unles: x]", "'unles'; did you mean 'unless'?"),
        ("cmd.run: [Require: [b]]", "'Require'; did you mean 'require'?"),
        ("cmd.run: [create: /x]", "'create'; did you mean 'creates'?"),
        ("cmd.run: [watch-in: [b]]", "'watch-in'; did you mean 'watch_in'?"),
        ("cmd.run: [test: true]", "'test' cannot preview"),
        ("pkg.installed: [test: true]", "cannot preview"),
        ("file.managed: [content: x]", "'content'; did you mean 'contents'?"),
        ("file.managed: [mdoe: 600]", "'mdoe'; did you mean 'mode'?"),
        ("file.managed: [mdoe: 600, template: jinja, source: salt://t]", "'mdoe'"),
        ("file.managed: [names: [/a: [usre: x]]]", "'usre'; did you mean 'user'?"),
        ("module.run: [name: file.remove, pth: /x]", "'pth'; did you mean 'path'?"),
        ("module.run: [name: file.remove, path: /x, test: true]", "'test' cannot preview"),
    ] {
        let sls = format!("a: {{{state}}}\nb: test.nop");
        let faults = Site::new([("s.sls", &*sls), ("t", "{{ other }}")]).faults("state.apply s");
        assert!(matches!(&faults[..], [only] if only.contains(":1: ") && only.contains(problem)), "{faults:?}");
    }
}

#[test]
fn a_name_that_salt_or_a_template_knows_is_no_slip() {
    let files = [("t", "{% include 'u' %}{{ users }}"), ("u", "{{ node }}"), ("d/v", "{{ groups }}")];
    for state in [
        "pkg.installed: [user: root]",
        "file.directory: [create: true]",
        "cmd.run: [colour: red, test: false]",
        "iptables.append: [chain: INPUT, match: state]",
        "file.managed: [template: jinja, source: salt://t, users: 1, node: 2, greeting: 3]",
        "file.managed: [template: jinja, contents: '{% raw %}{{ test }}{% endraw %}', test: 1]",
        "file.recurse: [template: jinja, source: salt://d, groups: 1]",
    ] {
        let sls = format!("a: {{{state}}}");
        assert_eq!(Site::new(files.into_iter().chain([("s.sls", &*sls)])).ids("state.apply s"), ["a"], "{state}");
    }
}

#[test]
fn dirmode_is_read_as_dir_mode() {
    let step = Site::of("a: {file.managed: [dirmode: 700]}").plan("state.apply s").steps.remove(0);
    assert_eq!((step.arguments.get("dir_mode"), step.arguments.get("dirmode")), (Some(&700.into()), None));
    assert_eq!(step.warnings, ["salt://s.sls:1: 'dirmode' is taken for 'dir_mode'"]);
}

#[test]
fn an_exclude_that_names_nothing_is_pointed_out() {
    let site = Site::new([
        ("top.sls", "base: {'*': [database, app1]}"),
        ("database.sls", "restart: test.nop"),
        ("app1.sls", "app1: test.nop"),
        ("others.sls", "other: test.nop"),
        ("own.sls", "include: [database]\nexclude:\n  - sls: databsae"),
    ]);
    for (word, meant) in [
        ("databse", "database"),
        ("database.sls", "database"),
        ("restart", "{id: restart}"),
        ("[{\"id\":\"restrat\"}]", "restart"),
        ("[{\"ID\":\"restart\"}]", "id"),
    ] {
        let faults = site.faults(&format!("state.apply exclude={word}"));
        assert!(faults[0].ends_with(&format!("did you mean '{meant}'?")), "{faults:?}");
    }
    assert!(site.faults("state.apply own")[0].contains("own.sls:3: exclude: the tree has no SLS 'databsae'"));
    let warnings = |word| site.plan(&format!("state.apply exclude={word}")).steps.remove(0).warnings;
    for word in ["nosuch", "app2", "[{\"id\":\"app2\"}]"] {
        assert!(warnings(word)[0].contains("holds nothing back"), "{word}");
    }
    assert_eq!([warnings("others"), warnings("data*")].concat(), [""; 0]);
}

#[test]
fn a_run_without_states_says_why() {
    let why = |site: &Site, call| match site.prepare(call).unwrap() {
        Prepared::Nothing(why) => why,
        _ => panic!("{call} has states"),
    };
    let site = Site::new([("top.sls", "base: {'db*': [s]}"), ("s.sls", "a: test.nop"), ("empty.sls", "")]);
    assert!(why(&site, "state.apply").contains("no target in the top file matches 'web1'"));
    assert!(why(&site, "state.apply saltenv=prod").contains("there is no top file 'top.sls' in the environment prod"));
    assert!(why(&site, "state.apply empty").contains("empty"));
    assert!(why(&site, "state.apply s exclude=s").contains("excluded"));
    let slipped = Site::new([("top.sls", "base: {'not os:Debian': [mtach: grain, s]}")]);
    assert!(slipped.faults("state.apply")[0].contains("did you mean 'match'?"));
}

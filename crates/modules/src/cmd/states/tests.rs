use brine_engine::Outcome;

use crate::testing::Scratch;

fn run(scratch: &Scratch, state: &str, args: &str) -> (Outcome, String) {
    let report = scratch.apply(state, &format!("shell: /bin/sh, cwd: @, {args}"));
    (report.outcome, scratch.show(report.changes.into()))
}

#[test]
fn test_mode_runs_only_a_test_name() {
    let scratch = Scratch::new("");
    assert_eq!(scratch.preview("cmd.run", "name: touch @/ran").outcome, Outcome::WouldChange);
    let args = "name: touch @/ran, stateful: [{test_name: echo changed=no comment=fine}]";
    assert_eq!(scratch.preview("cmd.run", args).comment, "fine");
    scratch.is_converged("cmd.wait", "name: touch @/ran");
}

#[test]
fn a_status_can_be_reinterpreted() {
    let scratch = Scratch::new("");
    let outcome = |args| run(&scratch, "cmd.run", args).0;
    assert_eq!(outcome("name: exit 3"), Outcome::Failed);
    assert_eq!(outcome("name: exit 3, success_retcodes: '2, 3'"), Outcome::Succeeded);
    assert_eq!(outcome("name: echo done; false, success_stdout: [done]"), Outcome::Succeeded);
    assert_eq!(outcome("name: sleep 600, timeout: 0.01"), Outcome::Failed);
    assert_eq!(outcome("name: sleep 600, timeout: 0.01, ignore_timeout: true"), Outcome::Succeeded);
    assert_eq!(outcome("name: echo nonsense, stateful: true"), Outcome::Failed);
}

#[test]
fn a_stateful_command_reports_its_own_changes() {
    let (_, changes) = run(&Scratch::new(""), "cmd.run", "name: 'echo a; echo changed=yes tag=#1', stateful: true");
    assert_eq!(changes, r##"{"changed": "yes", "tag": "#1", "retcode": 0, "stdout": "a", "stderr": ""}"##);
}

#[test]
fn a_script_gets_its_arguments_unexpanded_and_leaves_no_file() {
    let scratch = Scratch::with_tree("", &[("s", "#! /bin/sh -e\necho {{ n }} $# \"$1\"; false; echo unreached\n")]);
    let (_, changes) = run(&scratch, "cmd.script", r#"name: "salt://s '$HOME x' y", template: jinja, context: {n: 7}"#);
    assert_eq!(changes, r#"{"retcode": 1, "stdout": "7 2 $HOME x", "stderr": ""}"#);
    assert_eq!(scratch.listing(), "");
}

#[test]
fn a_script_in_the_background_is_not_waited_for() {
    let scratch = Scratch::with_tree("mkfifo pipe", &[("s", "echo late >pipe\n")]);
    let (outcome, changes) = run(&scratch, "cmd.script", "name: 'salt://s', bg: true");
    assert_eq!((outcome, changes.as_str()), (Outcome::Succeeded, r#"{"retcode": null, "stdout": "", "stderr": ""}"#));
    assert_eq!(scratch.sh("cat pipe"), "late\n");
}

#[test]
fn false_and_empty_text_leave_a_setting_out() {
    let scratch = Scratch::with_tree("", &[("s", "cat; echo $#\n")]);
    let settings =
        "cwd runas group shell stdin env template umask timeout prepend_path success_stdout source args context";
    for unset in ["false", "null", "''"] {
        let args: String = settings.split(' ').map(|name| format!(", {name}: {unset}")).collect();
        let report = scratch.apply("cmd.script", &format!("name: 'salt://s'{args}"));
        assert_eq!(report.changes.get("stdout"), Some(&"0".into()), "{unset}: {}", report.comment);
    }
}

#[test]
fn a_given_pillar_reaches_the_template_of_a_script_or_a_line() {
    let scratch = Scratch::with_tree("", &[("s", "echo {{ pillar.a }} {{ salt['pillar.get']('a') }}\n")]);
    let (_, changes) = run(&scratch, "cmd.script", "name: 'salt://s', template: jinja, pillar: {a: b}");
    assert_eq!(changes, r#"{"retcode": 0, "stdout": "b b", "stderr": ""}"#);
    assert_eq!(scratch.call("cmd.run", &["echo {{ pillar.a }}", "template=jinja", "pillar={a: c}"]), r#""c""#);
}

#[test]
fn output_that_was_cut_is_only_ever_reported() {
    let (scratch, line) = (Scratch::new(""), "head -c 17000000 /dev/zero");
    assert!(scratch.call("cmd.run", &[line]).contains("printed more than 16 MiB"));
    assert_eq!(scratch.call("cmd.retcode", &[line]), "0");
    assert_eq!(scratch.apply("cmd.run", &format!("name: {line}")).outcome, Outcome::Succeeded);
    assert!(scratch.refusal("cmd.run", &format!("name: {line}, stateful: true")).contains("more than 16 MiB"));
}

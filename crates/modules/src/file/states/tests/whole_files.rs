use std::sync::Arc;

use brine_engine::Outcome;
use brine_system::fs::Flags;
use brine_value::map;

use crate::testing::Scratch;

#[test]
fn a_new_file_gets_its_mode_and_its_folders() {
    let scratch = Scratch::new("");
    let args = "name: @/a/b, contents: [one, two], mode: 640, makedirs: true";
    assert_eq!(scratch.show(scratch.preview("file.managed", args).changes.into()), r#"{"newfile": "@/a/b"}"#);
    assert_eq!(scratch.converge("file.managed", args), r#"{"diff": "New file", "mode": "0640"}"#);
    assert_eq!((scratch.listing(), scratch.sh("cat a/b")), ("a d750,a/b f640".into(), "one\ntwo\n".into()));
}

#[test]
fn the_first_source_that_exists_replaces_the_content_and_keeps_the_mode() {
    let scratch = Scratch::with_tree("echo old >f; chmod 604 f", &[("b", "new\n"), ("c", "other\n")]);
    let changes = scratch.converge("file.managed", "name: @/f, source: ['salt://a', 'salt://b', 'salt://c']");
    assert_eq!(changes, r#"{"diff": "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n"}"#);
    assert_eq!(scratch.listing(), "f f604");
}

#[test]
fn a_template_sees_defaults_context_and_unknown_arguments() {
    let scratch =
        Scratch::with_tree("", &[("t", "{{ a }}{{ b }}{{ c }} {{ source }} {{ salt['cmd.run']('echo $0') }}\n")]);
    let args = "name: @/f, source: 'salt://t', template: jinja, defaults: {a: 1, b: 1}, context: {b: 2}, c: 3";
    scratch.converge("file.managed", args);
    assert_eq!(scratch.sh("cat f"), "123 salt://t $0\n");
    let warnings = scratch.preview("file.managed", "name: @/f, mdoe: 600").warnings;
    assert_eq!(warnings, ["the unknown argument 'mdoe' has no effect; did you mean 'mode'?"]);
}

#[test]
fn a_hidden_diff_shows_nothing_of_a_secret() {
    let mut scratch = Scratch::new("echo old >f");
    scratch.context.pillar = Arc::new(map! { "db" => map! { "key" => "sécret" } });
    let args = "name: @/f, contents_pillar: 'db:key', contents_newline: false, encoding: latin-1, show_changes: false";
    assert_eq!(scratch.converge("file.managed", args), r#"{"diff": "<show_changes=False>"}"#);
    assert_eq!(scratch.sh("od -An -tx1 f"), " 73 e9 63 72 65 74\n");
}

#[test]
fn a_large_file_is_copied_without_a_diff() {
    let scratch = Scratch::new("yes | head -c 5000000 >big; echo small >f");
    assert_eq!(scratch.converge("file.managed", "name: @/f, source: @/big"), r#"{"diff": "Replace large file"}"#);
    scratch.sh("cmp big f");
}

#[test]
fn links_are_followed_unless_told_otherwise() {
    let scratch = Scratch::new("ln -s real link");
    scratch.converge("file.managed", "name: @/link, contents: one, mode: 644");
    assert_eq!(scratch.listing(), "link l777,real f644");
    scratch.converge("file.managed", "name: @/link, contents: two, mode: 600, follow_symlinks: false");
    assert_eq!((scratch.listing(), scratch.sh("cat real link")), ("link f600,real f644".into(), "one\ntwo\n".into()));
}

#[test]
fn what_cannot_be_done_fails_and_leaves_the_old_file() {
    let scratch = Scratch::new("echo old >f; echo seed >seed; mkfifo pipe");
    let wrong_hash = format!("source: @/seed, source_hash: md5={}", "0".repeat(32));
    for (args, cause) in [
        ("source: 'salt://none'", "Source file salt://none not found in saltenv 'base'"),
        ("source: 's3://bucket/a'", "brine does not support s3:// sources"),
        (&wrong_hash, "but source_hash says 0000"),
        ("contents: x, source: @/seed", "only one of"),
        ("contents_pillar: none", "Pillar none does not exist"),
        ("contents: x, user: no-such-user", "the user 'no-such-user' does not exist"),
        ("contents: x, mode: 999", "'999' is not an octal mode"),
        ("contents: x, template: mako", "template engine 'mako'"),
        ("contents: 'if', check_cmd: sh -n", "check_cmd execution failed"),
        ("contents: €, encoding: ascii", "ascii has no character '€'"),
    ] {
        let comment = scratch.refusal("file.managed", &format!("name: @/f, {args}"));
        assert!(comment.contains(cause), "{comment}");
    }
    assert!(scratch.refusal("file.managed", "name: @/pipe, contents: x").contains("not a regular file"));
    assert!(scratch.refusal("file.managed", "name: @/a/b, contents: x").contains("Parent directory not present"));
}

#[test]
fn test_mode_allows_for_a_user_and_a_folder_that_are_yet_to_be_made() {
    let preview = Scratch::new("").preview("file.managed", "name: @/a/b, contents: x, user: no-such-user");
    assert_eq!(preview.outcome, Outcome::WouldChange);
}

#[test]
fn check_cmd_sees_the_new_content_under_the_given_suffix() {
    let scratch = Scratch::new("");
    let check = r#"'sh -c "case $0 in *.conf) grep -qx good $0;; *) false;; esac"'"#;
    scratch.converge("file.managed", &format!("name: @/f, contents: good, tmp_ext: .conf, check_cmd: {check}"));
    assert_eq!(scratch.sh("cat f"), "good\n");
}

#[test]
fn attributes_are_set_and_outlast_new_content() {
    let scratch = Scratch::new("touch f");
    if Flags::of(scratch.expand("@/f").as_ref()).is_err() {
        return eprintln!("skipped: the temporary folder has no attributes");
    }
    scratch.converge("file.managed", "name: @/f, attrs: d");
    scratch.converge("file.managed", "name: @/f, attrs: d, contents: new");
    assert!(Flags::of(scratch.expand("@/f").as_ref()).unwrap().to_string().contains('d'));
}

#[test]
fn serialized_data_can_be_merged_into_a_file() {
    let scratch = Scratch::new("echo '{\"a\": 1, \"b\": {\"c\": 2}}' >f");
    let args =
        "name: @/f, serializer: json, merge_if_exists: true, serializer_opts: [{indent: 1}], dataset: {b: {d: 3}}";
    assert_eq!(scratch.converge("file.serialize", args), r#"{"diff": {"b": {"d": {"new": 3, "old": "<_null_>"}}}}"#);
    assert_eq!(scratch.sh("cat f"), "{\n \"a\": 1,\n \"b\": {\n  \"c\": 2,\n  \"d\": 3\n }\n}\n");
    scratch.converge("file.serialize", "name: @/y, dataset: {b: [1], a: 'no'}");
    assert_eq!(scratch.sh("cat y"), "a: 'no'\nb:\n- 1\n");
}

#[test]
fn copy_and_rename_never_destroy_their_own_source() {
    let scratch = Scratch::new("mkdir d; echo a >d/f; chmod 640 d/f; ln -s f d/l");
    assert_eq!(scratch.converge("file.copy", "name: @/e, source: @/d"), r#"{"@/e": "@/d"}"#);
    scratch.converge("file.rename", "name: @/new/f, source: @/e/f, makedirs: true");
    assert_eq!(scratch.sh("readlink e/l; stat -c %a new/f"), "f\n640\n");
    for state in ["file.copy", "file.rename"] {
        scratch.refusal(state, "name: @/d, source: @/d/f, force: true");
        scratch.refusal(state, "name: @/e/../d/f, source: @/d/f, force: true");
    }
}

#[test]
fn touch_creates_a_file_and_sets_its_times() {
    let scratch = Scratch::new("");
    scratch.is_converged("file.missing", "name: @/f");
    scratch.refusal("file.exists", "name: @/f");
    assert_eq!(scratch.preview("file.touch", "name: @/f").outcome, Outcome::WouldChange);
    assert_eq!(
        scratch.show(scratch.apply("file.touch", "name: @/f, mtime: 86400").changes.into()),
        r#"{"new": "@/f"}"#
    );
    assert_eq!(scratch.sh("stat -c '%s %Y' f"), "0 86400\n");
    scratch.is_converged("file.exists", "name: @/f");
}

#[test]
fn a_merge_changes_no_other_value_and_drops_no_list() {
    let old = "at: 2020-01-01\nmode: 0644\non:\n  ports:\n  - 22:22\n  version: 1.10\nquoted: '0644'\n";
    let scratch = Scratch::new(&format!("printf '{}' >f; echo '[1]' >j", old.replace('\'', r"\047")));
    scratch.converge(
        "file.serialize",
        "name: @/f, merge_if_exists: true, serializer_opts: [sort_keys: false], dataset: {z: 2}",
    );
    assert_eq!(scratch.sh("cat f"), format!("{old}z: 2\n"));
    let comment =
        scratch.refusal("file.serialize", "name: @/j, serializer: json, merge_if_exists: true, dataset: {a: 1}");
    assert!(comment.contains("only mappings merge"), "{comment}");
}

#[test]
fn a_template_is_not_rendered_over_itself() {
    let scratch = Scratch::new("echo '{{ 1 }}' >f; ln -s f l");
    assert!(scratch.refusal("file.managed", "name: @/l, source: @/f, template: jinja").contains("its own source"));
}

#[test]
fn false_and_empty_settings_are_left_out() {
    let scratch = Scratch::new("");
    for (name, unset) in [("a", "false"), ("b", "''"), ("c", "null")] {
        let settings = ["user", "group", "mode", "template", "check_cmd", "source", "source_hash", "context", "attrs"];
        let settings = settings.map(|setting| format!("{setting}: {unset}")).join(", ");
        scratch.converge("file.managed", &format!("name: @/{name}, contents: x, {settings}"));
    }
    assert_eq!(scratch.sh("cat a b c"), "x\nx\nx\n");
}

#[test]
fn a_copy_of_a_folder_keeps_its_times_and_pipes() {
    let scratch = Scratch::new("mkdir d; mkfifo d/p; echo a >d/f; touch -d 2020-06-01 d/f d");
    scratch.converge("file.copy", "name: @/e, source: @/d");
    assert_eq!(scratch.sh("date -r e +%Y; date -r e/f +%Y; stat -c %F e/p"), "2020\n2020\nfifo\n");
}

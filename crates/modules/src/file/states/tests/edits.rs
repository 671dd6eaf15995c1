use crate::testing::Scratch;

/// What `state` makes of a file that holds `old`, which is a format for `printf`.
fn edited(old: &str, state: &str, args: &str) -> String {
    let scratch = Scratch::new(&format!("printf '{old}' >f"));
    scratch.converge(state, &format!("name: @/f, {args}"));
    scratch.sh("cat f")
}

#[test]
fn replace_keeps_foreign_bytes_and_a_backup() {
    let scratch = Scratch::new(r"printf 'caf\351 open\nport=1\n' >f; cp f old; chmod 640 f");
    scratch.converge("file.replace", r"name: @/f, pattern: '^(port)=\d', repl: '\1=é'");
    scratch.sh(r"cmp old f.bak; printf 'caf\351 open\nport=é\n' | cmp - f");
    assert_eq!(scratch.listing(), "f f640,f.bak f640,old f644");
}

#[test]
fn a_backup_that_may_change_hands_is_not_set_id() {
    let scratch = Scratch::new("echo old >f; chmod 6755 f");
    scratch.converge("file.replace", "name: @/f, pattern: old, repl: new");
    assert_eq!(scratch.listing(), "f f6755,f.bak f755");
}

#[test]
fn replace_adds_a_missing_line_once() {
    let args = "pattern: '^b=1', repl: b=2, flags: [IGNORECASE]";
    assert_eq!(edited("a", "file.replace", &format!("{args}, append_if_not_found: true")), "a\nb=2\n");
    assert_eq!(edited("a", "file.replace", &format!("{args}, prepend_if_not_found: true")), "b=2\na");
}

#[test]
fn edits_refuse_bad_patterns_and_missing_or_binary_files() {
    let scratch = Scratch::new(r"echo a >f; printf 'a\0' >binary");
    let refusal = |args| scratch.refusal("file.replace", args);
    assert!(refusal("name: @/f, pattern: '(', repl: b").starts_with("bad regular expression"));
    assert_eq!(refusal("name: @/none, pattern: a, repl: b"), "@/none: file not found");
    assert_eq!(refusal("name: @/binary, pattern: a, repl: b"), "@/binary is a binary file");
}

#[test]
fn append_and_prepend_add_only_what_is_missing() {
    assert_eq!(edited("  a   b\nc d e", "file.append", "text: [a b, c d]"), "  a   b\nc d e\nc d\n");
    assert_eq!(edited("a\n", "file.append", "text: 'x (', ignore_whitespace: false"), "a\nx (\n");
    assert_eq!(edited("a\nb\n", "file.prepend", "text: [b, c]"), "c\na\nb\n");
    assert_eq!(edited("a\nb\n", "file.prepend", "text: b, header: true"), "b\na\nb\n");
}

#[test]
fn a_block_is_replaced_or_placed_with_the_files_own_line_ends() {
    let block = |old, args| edited(old, "file.blockreplace", &format!("marker_start: <, marker_end: '>', {args}"));
    assert_eq!(block("a\r\n< x\r\nold\r\n> y\r\n", r#"content: "1\n2""#), "a\r\n< x\r\n1\r\n2\r\n> y\r\n");
    assert_eq!(block("a\nb", "content: '1', insert_after_match: ^b"), "a\nb\n<\n1\n>\n");
    let scratch = Scratch::new("echo '<' >f");
    assert!(scratch.refusal("file.blockreplace", "name: @/f, marker_start: <").contains("has no end"));
}

#[test]
fn accumulated_text_reaches_a_block() {
    let scratch = Scratch::new("touch f");
    for text in ["b", "[c, b]"] {
        scratch.is_converged("file.accumulated", &format!("name: list, filename: @/f, text: {text}"));
    }
    scratch.converge(
        "file.blockreplace",
        "name: @/f, marker_start: s, marker_end: e, content: a, append_if_not_found: true",
    );
    assert_eq!(scratch.sh("cat f"), "s\na\nb\nc\ne\n");
}

#[test]
fn a_line_is_placed_with_its_neighbours_indentation_and_only_once() {
    let line = |args| edited("top\n  a\n  b\n", "file.line", args);
    assert_eq!(line("mode: ensure, after: a, content: new"), "top\n  a\n  new\n  b\n");
    assert_eq!(line("mode: ensure, before: top, content: new"), "new\ntop\n  a\n  b\n");
    assert_eq!(line("mode: ensure, after: top, before: b, content: new"), "top\nnew\n  b\n");
    assert_eq!(line("mode: replace, match: '^ +b', content: b2"), "top\n  a\n  b2\n");
    assert_eq!(line("mode: delete, content: a"), "top\n  b\n");
    let comment = Scratch::new("seq 11 >f").refusal("file.line", "name: @/f, mode: ensure, after: '1', content: x");
    assert_eq!(comment, "'after' has to find one line, but finds 3");
}

#[test]
fn lines_are_commented_and_uncommented() {
    assert_eq!(edited("a=1\n#a=2\nb\n", "file.comment", "regex: '.*a='"), "#a=1\n#a=2\nb\n");
    assert_eq!(edited("; A=1\n;b\n", "file.uncomment", "regex: '(?i)^a=1$', char: ;"), " A=1\n;b\n");
    assert_eq!(Scratch::new("echo a >f").refusal("file.comment", "name: @/f, regex: ^b"), "^b: Pattern not found");
}

#[test]
fn a_key_keeps_one_line_with_its_value() {
    let args = "key_values: {a: 1, c: x}, uncomment: '# ', append_if_not_found: true";
    assert_eq!(edited("# a=0\na=2\n#a=3\nab=4", "file.keyvalue", args), "a=1\n#a=3\nab=4\nc=x\n");
    assert_eq!(
        edited(
            "K 1\nk 2\nz\n",
            "file.keyvalue",
            "key: k, value: v, separator: ' ', key_ignore_case: true, count: -1, prune: true"
        ),
        "K v\nk v\n"
    );
}

#[test]
fn a_patch_is_applied_once_or_not_at_all() {
    let scratch = Scratch::with_tree("seq 2 >f; echo x >g", &[("p", "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-1\n+new\n 2\n")]);
    scratch.converge("file.patch", "name: @/f, source: 'salt://p'");
    assert_eq!(scratch.sh("cat f"), "new\n2\n");
    assert!(scratch.refusal("file.patch", "name: @/g, source: 'salt://p'").starts_with("Patch would not apply"));
}

#[test]
fn every_line_that_matches_is_deleted_or_replaced_in_one_run() {
    let line = |args| edited("allow a\nallow b\ndeny\nallow c\n", "file.line", args);
    assert_eq!(line("mode: delete, match: ^allow"), "deny\n");
    assert_eq!(line("mode: delete, content: allow, after: deny"), "allow a\nallow b\ndeny\n");
    assert_eq!(line("mode: replace, match: ^allow, content: 'no'"), "no\nno\ndeny\nno\n");
    assert_eq!(line("mode: replace, match: ^allow, content: allow x"), "allow x\nallow b\ndeny\nallow c\n");
    assert_eq!(
        line(r#"mode: ensure, after: deny, content: "deny 2\nx""#),
        "allow a\nallow b\ndeny\ndeny 2\nx\nallow c\n"
    );
    assert_eq!(line("mode: insert, location: start, content: top"), "top\nallow a\nallow b\ndeny\nallow c\n");
}

#[test]
fn a_byte_order_mark_stays_first_and_hides_no_line() {
    let marked = r"\357\273\277a=1\n";
    assert_eq!(edited(marked, "file.replace", "pattern: ^a=1, repl: a=2"), "\u{feff}a=2\n");
    assert_eq!(edited(marked, "file.prepend", "text: top"), "\u{feff}top\na=1\n");
    assert_eq!(edited(marked, "file.replace", r"pattern: '\ufeff', repl: ''"), "a=1\n");
}

#[test]
fn a_patch_goes_where_it_fits_best_and_keeps_the_inode() {
    let patch = "--- a\n+++ b\n@@ -1,3 +1,3 @@\n a\n-off\n+on\n b\n";
    let scratch = Scratch::with_tree(r"printf 'a\noff\nb\n-\na\non\nb\n' >f; ln f twin", &[("p", patch)]);
    let changes = scratch.converge("file.patch", "name: @/f, source: 'salt://p'");
    assert_eq!(scratch.sh("cat twin"), "a\non\nb\n-\na\non\nb\n");
    assert!(changes.contains(r#""patching file @/f""#), "{changes}");
}

#[test]
fn a_state_whose_change_does_not_take_effect_fails() {
    let report = Scratch::new("echo a >f").apply("file.line", r#"name: @/f, mode: replace, match: a, content: "b\na""#);
    assert_eq!(report.outcome, brine_engine::Outcome::Failed);
    assert!(report.comment.contains("did not take effect") && !report.changes.is_empty(), "{}", report.comment);
}

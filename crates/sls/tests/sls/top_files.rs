use crate::site::{Site, data};

#[test]
fn targets_are_compound_unless_they_say_otherwise() {
    let top = "\
include: [more]
base:
  'web* and G@os:Debian': [a, {dev: b}]
  'db*': [no-match]
  '^w.b': [{match: pcre}, c, {subfilter: {web1: [d], web2: [no-match]}}]
  front: [{match: nodegroup}, e]
";
    let site = Site::new([("top.sls", top), ("more.sls", "base: {'*': f}"), ("b.sls?saltenv=dev", "")]);
    let shown = site.with_opts("nodegroups: {front: 'L@web1'}").show("state.show_top");
    assert_eq!(shown, data("{base: [a, c, d, e, f], dev: [b]}"));
}

#[test]
fn the_top_files_of_several_environments_merge_by_strategy() {
    let show = |opts, call| {
        let files = [
            ("top.sls", "{base: {'*': [a]}, dev: {'*': [b]}, qa: {'*': [c]}}"),
            ("top.sls?saltenv=dev", "{base: {'*': [d, a]}, dev: {'*': [e]}}"),
            ("c.sls?saltenv=qa", ""),
        ];
        Site::new(files).with_opts(opts).show(call)
    };
    let merged = |strategy| show(strategy, "state.show_top");
    assert_eq!(merged("{}"), data("{base: [a], dev: [b], qa: [c]}"));
    assert_eq!(merged("top_file_merging_strategy: same"), data("{base: [a], dev: [e], qa: [c]}"));
    assert_eq!(merged("top_file_merging_strategy: merge_all"), data("{base: [a, d], dev: [b, e], qa: [c]}"));
    assert_eq!(merged("state_top_saltenv: dev"), data("dev: [e]"));
    assert_eq!(show("{}", "state.show_top saltenv=base"), data("base: [a]"));
}

#[test]
fn faults_point_into_the_top_file() {
    let site = Site::new([("top.sls", "base:\n  a: [{match: grian}]\n  b:\n  '*':\n    - sight"), ("right.sls", "")]);
    assert_eq!(
        site.faults("state.apply"),
        [
            "salt://top.sls:2: the matcher 'grian' is not supported; did you mean 'grain'?",
            "salt://top.sls:3: expected a list of SLS names, found nothing",
            "salt://top.sls:5: No matching sls found for 'sight' in env 'base'; did you mean 'right'?",
        ]
    );
}

use brine_engine::Step;

use crate::testing::Scratch;

#[test]
fn modes_go_down_a_tree_but_not_through_links() {
    let scratch = Scratch::new("mkdir -p d/s; touch d/s/f outside; ln -s ../outside d/l");
    scratch.converge("file.directory", "name: @/d/, dir_mode: 750, file_mode: 600, recurse: [mode]");
    assert_eq!(scratch.listing(), "d d750,d/l l777,d/s d750,d/s/f f600,outside f644");
    scratch.converge("file.directory", "name: @/d, mode: 700, recurse: [mode], max_depth: 1, children_only: true");
    assert_eq!(scratch.listing(), "d d750,d/l l777,d/s d700,d/s/f f600,outside f644");
}

#[test]
fn clean_spares_what_is_required_or_excluded() {
    let mut scratch = Scratch::new("mkdir -p d/a d/b d/c; touch d/a/wanted d/a/stray d/b/x.keep d/c/stray");
    scratch.required.push(Step { module: "file".into(), name: scratch.expand("@/d/a/wanted"), ..Step::default() });
    let changes = scratch.converge("file.directory", r"name: @/d, clean: true, exclude_pat: 'E@\.keep$'");
    assert!(changes.ends_with(r#""removed": ["@/d/a/stray", "@/d/c"]}"#), "{changes}");
    assert_eq!(scratch.listing(), "d d755,d/a d755,d/a/wanted f644,d/b d755,d/b/x.keep f644");
}

#[test]
fn what_is_in_the_way_stays_unless_forced_or_moved() {
    let scratch = Scratch::new("touch f g; mkdir d");
    scratch.refusal("file.directory", "name: @/f");
    scratch.refusal("file.symlink", "name: @/d, target: f");
    scratch.refusal("file.symlink", "name: @/d, target: f, backupname: g");
    scratch.converge("file.directory", "name: @/f, mode: 700, force: true");
    scratch.converge("file.symlink", "name: @/d, target: f, backupname: old");
    assert_eq!(scratch.listing(), "d l777,f d700,g f644,old d755");
    assert_eq!(scratch.converge("file.symlink", "name: @/d, target: g"), r#"{"new": "@/d"}"#);
    assert_eq!(scratch.sh("readlink d"), "g\n");
}

#[test]
fn absent_removes_a_link_and_not_its_target() {
    let scratch = Scratch::new("mkdir -p d e/s; touch d/f; ln -s d l; ln -s ../d e/l; mkfifo p");
    for name in ["@/l/", "@/e", "@/p"] {
        assert_eq!(scratch.converge("file.absent", &format!("name: {name}")), format!(r#"{{"removed": "{name}"}}"#));
    }
    assert_eq!(scratch.listing(), "d d755,d/f f644");
}

#[test]
fn the_root_folder_is_refused_however_it_is_spelt() {
    for name in ["/", "//", "/usr/.."] {
        let comment = Scratch::new("").preview("file.absent", &format!("name: {name}")).comment;
        assert!(comment.starts_with("refusing to remove"), "{comment}");
    }
}

#[test]
fn recurse_mirrors_what_is_selected_and_cleans_the_rest() {
    let tree =
        [("s/a", "{{ 1 + 1 }}\n"), ("s/sub/b", "b\n"), ("s/sub/deep/c", ""), ("s/x.bak", ""), ("t/a", ""), ("t/e", "")];
    let scratch = Scratch::with_tree("mkdir -p d/a/in-the-way; touch d/sub d/stray d/own.bak", &tree);
    let args = "name: @/d, source: ['salt://none', 'salt://s', 'salt://t'], merge: true, template: jinja, maxdepth: 1, \
                exclude_pat: '*.bak', file_mode: 600, dir_mode: 700";
    scratch.refusal("file.recurse", args);
    scratch.converge("file.recurse", &format!("{args}, clean: true"));
    assert_eq!(scratch.listing(), "d d700,d/a f600,d/e f600,d/own.bak f644,d/sub d700,d/sub/b f600");
    assert_eq!(scratch.sh("cat d/a"), "2\n");
    assert!(scratch.refusal("file.recurse", "name: @/d, source: 'salt://none', clean: true").starts_with("none of"));
}

#[test]
fn recurse_leaves_the_mode_of_a_folder_that_only_holds_folders() {
    let scratch = Scratch::with_tree("mkdir -p d/a", &[("s/a/b/c/f", "")]);
    scratch.converge("file.recurse", "name: @/d, source: 'salt://s', dir_mode: 700, file_mode: 600");
    assert_eq!(scratch.listing(), "d d755,d/a d755,d/a/b d700,d/a/b/c d700,d/a/b/c/f f600");
}

#[test]
fn tidied_goes_by_age_size_and_name() {
    let scratch = Scratch::new("mkdir d; touch new.log; touch -d '9 days ago' d/old.log old.txt; seq 999 >big.log");
    let args = r"name: @, age: 7, size: 1KiB, time_comparison: mtime, matches: ['.*\.log']";
    assert_eq!(scratch.converge("file.tidied", args), r#"{"removed": ["@/d/old.log", "@/big.log"]}"#);
    assert_eq!(scratch.listing(), "d d755,new.log f644,old.txt f644");
}

#[test]
fn tidied_spares_what_is_young_small_or_in_an_excluded_folder() {
    let setup = "mkdir busy idle keep; touch new busy/new; touch -d tomorrow ahead; \
                 touch -d '9 days ago' old idle/old keep/old busy idle keep";
    let scratch = Scratch::new(setup);
    scratch.is_converged("file.tidied", "name: @, size: 1MB");
    scratch.converge("file.tidied", "name: @, age: 1, time_comparison: mtime, rmdirs: true, exclude: [keep]");
    assert_eq!(scratch.listing(), "ahead f644,busy d755,busy/new f644,keep d755,keep/old f644,new f644");
}

#[test]
fn clean_spares_what_is_in_an_excluded_folder() {
    let scratch = Scratch::new("mkdir -p d/uploads/a; touch d/uploads/a/photo d/stale");
    scratch.converge("file.directory", "name: @/d, clean: true, exclude_pat: uploads");
    assert_eq!(scratch.listing(), "d d755,d/uploads d755,d/uploads/a d755,d/uploads/a/photo f644");
}

#[test]
fn a_new_owner_keeps_set_id_bits_except_on_a_users_file_that_a_walk_found() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: giving a file away needs root");
    }
    let scratch = Scratch::new("mkdir d; touch f d/own d/planted; chown 4242 d/planted; chmod 6755 f d/*");
    scratch.converge("file.managed", "name: @/f, user: 1, replace: false");
    scratch.converge("file.directory", "name: @/d, user: 1, recurse: [user]");
    assert_eq!(scratch.listing(), "d d755,d/own f6755,d/planted f755,f f6755");
}

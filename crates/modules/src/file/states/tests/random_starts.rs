//! Takes each file state through its whole cycle from seeded starting points: links, odd bytes and odd line ends.

use brine_engine::Outcome;

use crate::testing::Scratch;

const LINES: [&str; 8] = ["a=1", "#b=2", "  indented", "", r"caf\351 au lait", "[s]", r"\t", "plain words here"];

/// Each edit, with one that takes it back, and the text that only the first leaves in the file.
const EDITS: [(&str, &str, &str, &str); 9] = [
    ("file.append", "text: NEW", "file.line", "mode: delete, match: NEW"),
    ("file.prepend", "text: NEW", "file.replace", "pattern: NEW, repl: '', backup: false"),
    ("file.line", "mode: ensure, after: anchor, content: NEW", "file.line", "mode: delete, content: NEW"),
    ("file.line", "mode: insert, location: end, content: NEW", "file.line", "mode: delete, content: NEW"),
    ("file.replace", "pattern: ^anchor, repl: NEW", "file.replace", "pattern: NEW, repl: anchor"),
    ("file.keyvalue", "key: k, value: NEW, append_if_not_found: true", "file.keyvalue", "key: k, value: old"),
    ("file.blockreplace", "content: NEW, append_if_not_found: true", "file.blockreplace", "content: ''"),
    ("ini.options_present", "sections: {s: {k: NEW}}", "ini.options_absent", "sections: {s: [k]}"),
    ("ini.sections_present", "sections: [NEW]", "ini.sections_absent", "sections: [NEW]"),
];

/// Returns a format for `printf`.
fn text(random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<_> = (0..random.usize(..6)).map(|_| LINES[random.usize(..LINES.len())]).collect();
    lines.insert(random.usize(..=lines.len()), "anchor");
    let newline = if random.u8(..3) == 0 { r"\r\n" } else { r"\n" };
    let (mark, end) =
        (if random.u8(..4) == 0 { r"\357\273\277" } else { "" }, if random.bool() { newline } else { "" });
    format!("{mark}{}{end}", lines.join(newline))
}

#[test]
fn edits_converge_reach_the_inode_and_keep_other_bytes() {
    let mut random = fastrand::Rng::with_seed(19);
    for (state, args, opposite, opposite_args) in EDITS.into_iter().cycle().take(EDITS.len() * 4) {
        let (text, name) = (text(&mut random), ["real", "link", "twin"][random.usize(..3)]);
        eprintln!("{state} {args} on {name}: {text}");
        let scratch = Scratch::new(&format!("printf '{text}' >real; chmod 640 real; ln real twin; ln -s real link"));
        let facts = || scratch.sh(r"stat -c '%i %a' real twin; readlink link; tr -cd '\351\357' <real | od -An");
        let count = || scratch.sh("grep -ac NEW real || true");
        let before = facts();
        scratch.converge(state, &format!("name: @/{name}, {args}"));
        assert_eq!((count(), facts()), ("1\n".into(), before.clone()));
        scratch.converge(opposite, &format!("name: @/{name}, {opposite_args}"));
        assert_eq!((count(), facts()), ("0\n".into(), before));
    }
}

#[test]
fn a_state_on_any_path_does_what_it_says_or_changes_nothing() {
    let starts = [
        "",
        "echo old >p",
        "mkdir p; echo mine >p/f",
        "ln -s nowhere p",
        "ln -s p p",
        "mkdir d; ln -s d p",
        "echo old >t; ln -s t p",
        "mkfifo p",
        r"printf '\0\377' >p",
    ];
    let states = [
        ("file.managed", "contents: new, mode: 600", "test \"$(cat p)\" = new"),
        ("file.serialize", "dataset: {a: 1}", "grep -q 'a: 1' p"),
        ("file.directory", "mode: 700, follow_symlinks: true", "test \"$(stat -Lc %a p)\" = 700"),
        ("file.directory", "force: true", "test -d p"),
        ("file.symlink", "target: goal", "test \"$(readlink p)\" = goal"),
        ("file.recurse", "source: 'salt://s'", "test -f p/a"),
    ];
    for start in starts {
        for (state, args, proof) in states {
            eprintln!("{state} {args} after: {start}");
            let (scratch, args) = (Scratch::with_tree(start, &[("s/a", "")]), format!("name: @/p, {args}"));
            match scratch.preview(state, &args).outcome {
                Outcome::Failed => {
                    scratch.refusal(state, &args);
                    continue;
                }
                Outcome::WouldChange => drop(scratch.converge(state, &args)),
                Outcome::Succeeded => {}
            }
            scratch.sh(proof);
            scratch.converge("file.absent", "name: @/p");
            scratch.sh("test ! -e p && test ! -L p");
        }
    }
}

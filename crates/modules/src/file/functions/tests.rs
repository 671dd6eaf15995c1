use crate::testing::Scratch;

#[test]
fn find_filters_and_describes() {
    let scratch =
        Scratch::new("mkdir -p a/b; seq 999 >a/big.txt; echo x >a/b/C.TXT; touch -d '3 days ago' a/old .hidden");
    let find = |words: &[&str]| scratch.call("file.find", &[&["@/*"], words].concat());
    assert_eq!(find(&["type=d"]), r#"["@/a", "@/a/b"]"#);
    assert_eq!(find(&["iname=*.txt", "print=name,size"]), r#"[["C.TXT", 2], ["big.txt", 3888]]"#);
    assert_eq!(find(&["type=f", "size=+2k", "grep=^99$"]), r#"["@/a/big.txt"]"#);
    assert_eq!(find(&["mtime=2d12h"]), r#"["@/a/old"]"#);
    assert_eq!(find(&["mindepth=2", "maxdepth=2"]), r#"["@/a/b/C.TXT"]"#);
    assert_eq!(find(&["delete"]), "error: brine does not support the argument 'delete'");
}

#[test]
fn what_is_written_can_be_read_back() {
    let scratch = Scratch::new("");
    for (function, words, expected) in [
        ("file.makedirs", &["@/d/f"][..], "null"),
        ("file.write", &["@/d/f", "b"], r#""Wrote 1 lines to \"@/d/f\"""#),
        ("file.append", &["@/d/f", "args=c=1"], r#""Wrote 1 lines to \"@/d/f\"""#),
        ("file.replace", &["@/d/f", "^b", "a", "backup=False", "show_changes=False"], "true"),
        ("file.symlink", &["f", "@/d/l"], "true"),
        ("file.set_mode", &["@/d/l", "600"], r#""0600""#),
        ("file.copy", &["@/d", "@/e"], "error: copying from or over a directory needs recurse=True"),
        ("file.copy", &["@/d", "@/e", "recurse=True"], "true"),
        ("file.remove", &["@/d"], "true"),
        ("file.remove", &["@/d"], "false"),
        ("file.readdir", &["@/e"], r#"[".", "..", "f", "l"]"#),
        ("file.read", &["@/e/l"], r#""a\nc=1\n""#),
        ("file.get_mode", &["@/e/l"], r#""0600""#),
        ("file.search", &["@/e/f", r"^c=\d$"], "true"),
        ("file.path_exists_glob", &["@/*/[g-k]"], "false"),
        ("file.stats", &["@/d"], "error: Path not found: @/d"),
    ] {
        assert_eq!(scratch.call(function, words), expected, "{function}");
    }
}

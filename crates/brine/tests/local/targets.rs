//! A job reaches the hosts that were meant, as the user that was meant, and takes no missing data for empty data.

use std::fs;

use crate::{MASTER, ROSTER, Site};

const DOWN: &str = "{host: 127.0.0.1, port: 1, passwd: unused}";

impl Site {
    /// Makes the cache say that each host's kernel is `stale`.
    fn spoil_cached_kernel(&self, stale: &str) {
        for file in fs::read_dir(self.0.path().join("var/cache/salt/master/brine/grains")).unwrap() {
            let path = file.unwrap().path();
            let text = fs::read_to_string(&path).unwrap();
            assert!(text.contains(r#""kernel":"Linux""#));
            fs::write(path, text.replace(r#""kernel":"Linux""#, &format!(r#""kernel":"{stale}""#))).unwrap();
        }
    }
}

#[test]
fn a_stale_cache_neither_adds_a_host_nor_drops_one() {
    let site = Site::with(&[("pillar/top.sls", "base: {'G@kernel:Plan9': [old]}"), ("pillar/old.sls", "age: old")]);
    site.returns(&["*", "grains.get", "kernel"], "{db: Linux, web: Linux}");
    let touch = format!("touch {}/ran", site.0.path().display());
    for target in [["-G", "kernel:Plan9"], ["-I", "age:old"], ["-C", "not G@kernel:Linux"]] {
        site.spoil_cached_kernel("Plan9");
        site.refuses(&[&target[..], &["cmd.run", &touch]].concat(), "no longer matches this host; nothing was run");
    }
    site.spoil_cached_kernel("Plan9");
    site.refuses(&["-G", "kernel:Plan9", "-r", &touch], "no host matches");
    assert!(!site.0.path().join("ran").exists());
    site.spoil_cached_kernel("Plan9");
    site.returns(&["web", "mine.get", "kernel:Plan9", "test.ping", "grain"], "web: {}");
    site.spoil_cached_kernel("Plan9");
    site.returns(&["-G", "kernel:Linux", "test.ping"], "{db: true, web: true}");

    // The same id at another address has grains of its own.
    site.write("other", &format!("web: {DOWN}"));
    site.refuses(&["--roster-file=other", "-G", "kernel:Plan9", "test.ping"], "cannot tell whether the target matches");
}

#[test]
fn a_negation_or_a_flag_without_effect_is_pointed_out() {
    let site = Site::with(&[("roster", &ROSTER.replace("web: {", "web: {priv: old, user: me, "))]);
    site.refuses(&["-C", "not wbe", "test.ping"], "'wbe' under 'not' matches no host; did you mean 'web'?");
    let (status, _, stderr) = site.ssh(&["--priv=new", "--user=me", "-C", "not mail*", "test.ping"]);
    assert!(status == 0 && stderr.contains("'mail*' under 'not' matches no host"), "{stderr}");
    assert!(stderr.contains("--priv has no effect on web: the roster's 'priv'") && !stderr.contains("--user"));
}

#[test]
fn a_saltfile_is_checked_like_the_config() {
    let site = Site::with(&[("Saltfile", "salt-ssh: {ssh_wpie: true}")]);
    site.refuses(&["web", "test.ping"], "Saltfile:1: ssh_wpie: there is no such key; did you mean 'ssh_wipe'?");
    site.write("Saltfile", "salt-ssh: {raw_shell: 'false', user: deploy}");
    let (status, _, stderr) = site.ssh(&["web", "test.ping"]);
    assert!(status == 0 && stderr.contains("Saltfile:1: user: this has no effect; write 'ssh_user'"), "{stderr}");
}

#[test]
fn the_mine_fails_for_a_host_that_gives_no_answer() {
    let master = format!(
        "{MASTER}mine_functions: {{motto: [mine_function: test.echo, hi], broken: [mine_function: test.exception]}}\n"
    );
    let site = Site::with(&[("master", &master), ("roster", &format!("{ROSTER}far: {DOWN}"))]);
    site.refuses(&["web", "mine.get", "*", "motto"], "no answer from far");
    site.refuses(&["web", "mine.get", "kernel:Linux", "motto", "grain"], "no answer from far");
    site.refuses(&["web", "mine.get", "db", "broken"], "no answer from db");
    site.refuses(&["web", "mine.get", "db", "motot"], "did you mean 'motto'?");
    site.returns(&["web", "mine.get", "db", "optional"], "web: {}");
    site.write("master", &format!("{master}mine_skip_failed: true"));
    site.returns(&["web", "mine.get", "*", "motto"], "web: {db: hi, web: hi}");
}

#[test]
fn a_function_that_cannot_preview_refuses_test() {
    let site = Site::with(&[("dump", "orders"), ("states/t", "new")]);
    let dump = site.0.path().join("dump").display().to_string();
    for word in ["test=True", "tset=True", "test=", "dry_run=True"] {
        site.refuses(&["web", "file.remove", &dump, word], "cannot preview");
        site.refuses(&["web", "cp.get_template", "salt://t", &dump, word], "cannot preview");
    }
    site.refuses(&["web", "cmd.run", "true", "runs=nobody"], "did you mean 'runas'?");
    assert_eq!(fs::read_to_string(&dump).unwrap(), "orders");
    let (status, _, stderr) = site.ssh(&["web", "file.remove", &dump, "colour=red", "test=False"]);
    assert!(status == 0 && stderr.contains("'colour' has no effect"), "{stderr}");
}

#[test]
fn a_pillar_that_is_not_there_is_not_taken_for_an_empty_one() {
    let site = Site::with(&[("states/s.sls", "s: test.nop")]);
    site.refuses(&["web", "state.apply"], "there is no top file");
    site.refuses(&["web", "state.apply", "s", "pillarenv=bsae"], "no environment 'bsae'; did you mean 'base'?");
    fs::remove_dir(site.0.path().join("pillar")).unwrap();
    site.refuses(&["web", "state.apply", "s"], "master:3: pillar_roots: none of these folders exists");
    site.returns(&["web", "test.ping"], "web: true");
}

#[test]
fn a_function_that_reads_the_pillar_gets_it_and_others_work_without() {
    let site = Site::with(&[
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "login: {driver: env}"),
        ("states/t", "{{ pillar.login.driver }}"),
    ]);
    let (home, copy) = (site.0.path().display(), site.0.path().join("copy").display().to_string());
    site.returns(&["web", "sdb.get", "sdb://login/HOME"], &format!("web: {home}"));
    site.returns(&["web", "config.get", "login:driver"], "web: env");
    site.returns(&["web", "cp.get_template", "salt://t", &copy], &format!("web: {copy}"));
    assert_eq!(fs::read_to_string(&copy).unwrap(), "env");
    site.write("pillar/p.sls", "{{ broken");
    site.refuses(&["web", "sdb.get", "sdb://login/HOME"], "p.sls:1");
    site.returns(&["web", "cp.get_file", "salt://t", &copy], &format!("web: {copy}"));
}

#[test]
fn a_retry_has_the_login_of_its_job_or_is_refused() {
    let site = Site::with(&[("roster", &format!("web: {DOWN}"))]);
    let recorded = |jid| site.journal(jid).split("\"login\":").nth(1).unwrap().split('}').next().unwrap().to_owned();
    site.ssh(&["--jid=first", "--user=deploy", "--sudo", "--priv=key", "web", "test.ping"]);
    site.ssh(&["--jid=again", "--retry-failed=first"]);
    assert!(recorded("first").contains(r#""user":"deploy","sudo":true"#));
    assert_eq!(recorded("again"), recorded("first"));
    site.ssh(&["--jid=other", "--retry-failed=first", "--user=ops"]);
    assert!(recorded("other").contains(r#""user":"ops","sudo":true"#));

    site.ssh(&["--jid=routed", "--ssh-option=User=deploy", "web", "test.ping"]);
    site.refuses(&["--retry-failed=routed"], "it had --ssh-option");
    // The journal of an earlier release does not hold the login.
    fs::write(site.journal_path("first"), site.journal("first").replace("\"login\"", "\"unknown\"")).unwrap();
    site.refuses(&["--retry-failed=first"], "does not say as whom it ran on web");
    site.refuses(&["--retry-failed=first", "--user=deploy"], "Retrying job first");
    site.ssh(&["--jid=plain", "web", "test.ping"]);
    site.write("master", &format!("{MASTER}ssh_user: deploy"));
    site.refuses(&["--retry-failed=plain"], "the config now names the user 'deploy'");
}

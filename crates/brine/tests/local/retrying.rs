//! `--retry-failed`.

use std::fs;

use crate::pty::Terminal;
use crate::{ROSTER, Site};

/// Fails on `db` until it is mended.
const STATES: &str = "
log:
  cmd.run:
    - name: echo {{ grains.id }} {{ pillar.ports[80] }} >>@HERE@/log; [ {{ grains.id }} = web -o -e @HERE@/mended ]
";

impl Site {
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn log(&self) -> Vec<String> {
        let mut lines: Vec<_> =
            fs::read_to_string(self.0.path().join("log")).unwrap().lines().map(Into::into).collect();
        lines.sort();
        lines
    }
}

#[test]
fn the_last_job_runs_again_only_where_it_failed() {
    let site = Site::with(&[("states/s.sls", STATES)]);
    assert_eq!(site.ssh(&["--jid=zz", "*", "test.ping"]).0, 0);
    assert_eq!(site.ssh(&["*", "state.apply", "s", "pillar={ports: {80: http}}"]).0, 20);
    assert_eq!(site.ssh(&["--retry-failed"]).0, 20);
    site.write("mended", "");
    let (status, _, stderr) = site.ssh(&["--retry-failed"]);
    assert!(status == 0 && stderr.ends_with("(state.apply) on db\n"), "{stderr}");
    let (status, stdout, stderr) = site.ssh(&["--retry-failed"]);
    assert!(status == 0 && stdout.is_empty() && stderr.starts_with("Nothing to retry"), "{stderr}");
    assert_eq!(site.log(), ["db http", "db http", "db http", "web http"]);
}

#[test]
fn a_call_and_a_raw_line_reach_a_host_that_was_down_as_they_were_given() {
    let site = Site::with(&[("roster", "web: {host: 127.0.0.1, port: 1, passwd: unused}")]);
    assert_eq!(site.ssh(&["--jid=call", "--no-parse=n", "web", "test.arg", "{a: 1}", "n=2"]).0, 20);
    assert_eq!(site.ssh(&["--jid=map", "web", "test.arg", "{a: 1}"]).0, 20);
    assert_eq!(site.ssh(&["--jid=raw", "web", "-r", "printf '%s' \"a=1  $((1+1))\""]).0, 20);
    site.write("roster", ROSTER);
    site.returns(&["--retry-failed", "call"], "web: {args: [{a: 1}], kwargs: {n: '2'}}");
    site.returns(&["--retry-failed=map"], "web: {args: [{a: 1}], kwargs: {}}");
    site.returns(&["--retry-failed", "raw"], "web: {retcode: 0, stdout: 'a=1  2', stderr: '', parsed: null}");
}

#[test]
fn a_host_with_no_return_is_retried() {
    let site = Site::with(&[]);
    site.ssh(&["--jid=cut", "*", "test.ping"]);
    let journal = site.journal("cut");
    let kept = journal.split_inclusive('\n').filter(|line| !line.contains(r#""returned":{"host":"db""#));
    fs::write(site.journal_path("cut"), kept.collect::<String>()).unwrap();
    site.returns(&["--retry-failed"], "db: true");
}

#[test]
fn the_target_is_tested_again() {
    let site = Site::with(&[("roster", &format!("{ROSTER}far: {{host: 127.0.0.1, port: 1, passwd: unused}}"))]);
    site.refuses(&["--jid=j", "-G", "role:web", "cmd.run", "false"], "cannot tell whether the target matches");
    site.write(
        "roster",
        &ROSTER.replace("web:", "far:").replace("role: web", "role: x").replace("role: db", "role: web"),
    );
    let (status, stdout, _) = site.ssh(&["--retry-failed", "j", "--out=txt"]);
    assert_eq!(
        (status, stdout.trim()),
        (20, "web: the target 'role:web' no longer matches this host; nothing was run")
    );
}

#[test]
fn what_cannot_be_repeated_is_refused() {
    let site = Site::with(&[("other", ROSTER), ("states/o.sls", "o: test.fail_without_changes")]);
    site.refuses(&["--retry-failed"], "the journal has no job");
    site.refuses(&["--retry-failed", "nosuch"], "there is no job nosuch");
    site.refuses(&["--retry-failed", "../x"], "is not a job id");
    site.refuses(&["web", "test.ping", "--retry-failed"], "give neither");
    site.ssh(&["--jid=j", "web", "cmd.run", "false"]);
    site.refuses(&["--retry-failed", "--roster-file=other"], "it used the roster");
    fs::write(site.journal_path("j"), site.journal("j").replace("recipe", "other")).unwrap();
    site.refuses(&["--retry-failed"], "does not hold its arguments exactly");
    site.brine(&["run", "state.orchestrate", "o"]).output().unwrap();
    site.refuses(&["--retry-failed"], "it ran state.orchestrate on the master");

    let line = "echo begun; for i in $(seq 600); do [ -e \"$HOME/go\" ] && break; sleep 0.1; done";
    let mut running = Terminal::beside_a_pipe(site.brine(&["ssh", "--stream", "web", "-r", line]));
    running.until(&["begun"]);
    site.refuses(&["--retry-failed"], "it is still running");
    site.write("go", "");
    running.finish();
}

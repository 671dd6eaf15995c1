//! What `gpg` decrypts, and passwords, stay off screens.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::Site;
use crate::pty::Terminal;

const PASSWORD: &str = "tide-\"pool\"-q7z1";
const KEY: &str = "-----BEGIN KEY-----\nbGluZSBvbmUq7z1\nbGluZSB0d28q7z1\n-----END KEY-----\n";
const STATES: &str = r#"
@HERE@/conf:
  file.managed:
    - contents: {{ ('user = app\npassword = ' ~ pillar.password ~ '\n' ~ pillar.key) | yaml_encode }}
slowly:
  cmd.run:
    - name: printf %s "$P" | head -c 14; sleep 0.2; printf %s "$P" | tail -c 2; echo; cat @HERE@/conf >&2; false
    - env: {P: {{ pillar.password | yaml_encode }}}
{{ ('echo ' ~ pillar.password) | yaml_encode }}: {test.fail_without_changes: []}
{% do salt.log.warning('logged ' ~ pillar.password) %}
"#;

/// Its pillar has [`PASSWORD`] and [`KEY`].
struct Keyed(Site);

impl Keyed {
    fn new() -> Self {
        let broken =
            "a: [{{ 'x' * 140 }}, {{ pillar.key.split('\\n')[1] }} {{ pillar.password }}\nb: {{ pillar.password }}: c";
        let files = [("states/s.sls", STATES), ("states/broken.sls", broken), ("pillar/top.sls", "base: {'*': [p]}")];
        let site = Self(Site::with(&[&files[..], &[("conf", "old\n"), ("gpgkeys/gpg.conf", "")]].concat()));
        site.gpg(&["--passphrase=", "--quick-generate-key", "test", "future-default"], "");
        let sealed = |text| format!("{:?}", site.gpg(&["--armor", "--encrypt", "--recipient=test"], text));
        let pillar = format!("#!yaml|gpg\npassword: {}\nkey: {}\n", sealed(PASSWORD), sealed(KEY));
        fs::write(site.0.0.path().join("pillar/p.sls"), pillar).unwrap();
        site
    }

    fn tool(&self, program: &str) -> Command {
        let mut command = self.0.command(program);
        command.arg("--homedir").arg(self.0.0.path().join("gpgkeys")).stderr(Stdio::null());
        command
    }

    fn gpg(&self, words: &[&str], input: &str) -> String {
        let mut child =
            self.tool("gpg").arg("--batch").args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "gpg {words:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Keyed {
    fn drop(&mut self) {
        let _ = self.tool("gpgconf").args(["--kill", "gpg-agent"]).status();
    }
}

#[track_caller]
fn assert_masked(text: &str, words: &[&str]) {
    assert!(["q7z1", "tide-", "bGluZS"].iter().all(|part| !text.contains(part)), "{text}");
    assert!(words.iter().all(|words| text.contains(words)), "{words:?} in:\n{text}");
}

#[test]
fn what_gpg_decrypts_is_masked_for_people_and_whole_for_programs() {
    let keyed = Keyed::new();
    let site = &keyed.0;
    let words = ["ssh", "--jid=j", "--stream", "-l", "trace", "--log-file=log", "*", "state.apply", "s"];
    let shown = Terminal::start(site.brine(&words), 400, 120).finish();
    assert_masked(&shown.raw, &["+user = app", "+password = ********", "+********", "Recap", "logged ********"]);
    assert_masked(&shown.text(), &["web | ********\n", "web ! password = ********\n", "ID: echo ********"]);
    assert_masked(&fs::read_to_string(site.0.path().join("log")).unwrap(), &["logged ********"]);
    assert!(fs::read_to_string(site.0.path().join("conf")).unwrap().contains(&format!("{PASSWORD}\n{}", KEY.trim())));

    let later = site.brine(&["run", "jobs.lookup_jid", "j"]).output().unwrap().stdout;
    assert_masked(&String::from_utf8(later).unwrap(), &["+password = ********"]);
    assert_masked(&site.ssh(&["web", "state.apply", "broken"]).1, &["in the rendered text", "********..."]);

    assert_masked(&site.ssh(&["web", "pillar.items"]).1, &["********"]);
    site.returns(&["web", "pillar.get", "password"], &format!("web: {PASSWORD}"));
    for format in ["--out=json", "--out=events"] {
        let shown = Terminal::start(site.brine(&["ssh", format, "web", "pillar.items"]), 60, 100).finish();
        assert_masked(&shown.raw, &["\"********\""]);
    }
    let (_, stdout, stderr) = site.ssh(&["--show-secrets", "--stream", "web", "state.apply", "s"]);
    assert!(stdout.contains(PASSWORD) && stderr.contains(&format!("web | {PASSWORD}\n")), "{stdout}{stderr}");
}

#[test]
fn passwords_of_the_roster_and_the_command_line_are_masked() {
    let site = Site::with(&[("roster", "web: {transport: local, passwd: tide-1, priv_passwd: tide-2}")]);
    let (_, stdout, stderr) = site.ssh(&["--passwd=tide-3", "--stream", "web", "-r", "echo tide-1 tide-2 tide-3"]);
    assert_masked(&stdout, &["******** ******** ********"]);
    assert_eq!(stderr, "web | ******** ******** ********\n");
}

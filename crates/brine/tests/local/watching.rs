//! Progress, `--stream`, `--out=events` and the recap.

use std::fs;

use brine_value::json;
use fancy_regex::Regex;
use vt100::Color;

use crate::Site;
use crate::pty::Terminal;

/// Nothing listens on these ports.
const FLEET: &str = "
{% for id in ['web1', 'web2', 'web3', 'web4'] %}
{{ id }}: {transport: local, thin_dir: thin}
{% endfor %}
gone1: {host: 127.0.0.1, port: 1, passwd: unused}
gone2: {host: 127.0.0.2, port: 1, passwd: unused}
";
const GATED: &str = "
first: test.nop
gate:
  cmd.run:
    - name: for i in $(seq 600); do [ -e @HERE@/go ] && exit; sleep 0.1; done; exit 1
";

fn open_gate(site: &Site) {
    fs::write(site.0.path().join("go"), "").unwrap();
}

fn timeless(text: &str) -> String {
    Regex::new(r"\d+ ms|[\d.]+ s\b|\d{20}").unwrap().replace_all(text, "N").into_owned()
}

#[test]
fn the_board_shows_each_running_host_and_leaves_no_trace() {
    let site = Site::with(&[("roster", FLEET), ("states/gated.sls", GATED)]);
    let words = ["ssh", "*", "state.apply", "gated", "concurrent=True", "--out=newline_values_only"];
    let mut terminal = Terminal::start(site.brine(&words), 200, 60);
    terminal.until(&[
        "0 done, 2 failed, 4 running, 0 queued [0:",
        "  web",
        "2/2  cmd.run gate (for i in $(seq 600); do...\n",
    ]);
    open_gate(&site);
    let shown = terminal.finish();
    assert_eq!(shown.status, 20);
    assert!(!shown.text().contains("queued") && !shown.text().contains("2/2"), "{}", shown.text());
    assert_eq!(shown.text().matches("Success!").count(), 4, "{}", shown.text());
}

#[test]
fn hosts_beyond_max_procs_are_queued() {
    let site = Site::with(&[("roster", FLEET), ("states/gated.sls", GATED)]);
    let words = ["ssh", "web*", "state.apply", "gated", "concurrent=True", "--max-procs=3"];
    let mut terminal = Terminal::beside_a_pipe(site.brine(&words));
    terminal.until(&["0 done, 0 failed, 3 running, 1 queued"]);
    open_gate(&site);
    assert_eq!(terminal.finish().status, 0);
}

#[test]
fn the_board_fits_a_low_terminal() {
    let site = Site::with(&[("roster", FLEET), ("states/gated.sls", GATED)]);
    let mut terminal = Terminal::start(site.brine(&["ssh", "web*", "state.apply", "gated", "concurrent=True"]), 5, 80);
    let screen = terminal.until(&["0 done, 0 failed, 4 running, 0 queued", "and 2 more"]);
    assert_eq!(screen.matches("  web").count(), 2, "{screen}");
    open_gate(&site);
    assert_eq!(terminal.finish().status, 0);
}

#[test]
fn a_narrow_or_dumb_terminal_gets_plain_lines() {
    let site = Site::with(&[]);
    for (name, columns, colour) in [("dumb", 100, "--state-output=full"), ("xterm", 30, "--no-color")] {
        let mut command = site.brine(&["ssh", "*", "cmd.run", "sleep 0.3", colour]);
        command.env("TERM", name);
        let raw = Terminal::start(command, 40, columns).finish().raw.replace("\r\n", "\n");
        assert!(!raw.contains(['\x1b', '\r']), "{raw:?}");
        assert!(raw.contains("2 done, 0 failed, 0 running, 0 queued\n") && raw.contains("  2 succeeded\n"), "{raw}");
    }
}

#[test]
fn a_pipe_gets_the_returns_and_nothing_else() {
    let site = Site::with(&[]);
    let words = ["--static", "*", "-r", "sleep 0.3; echo hi", "--out=newline_values_only"];
    let wanted = "0\nhi\n\n\nNone\n0\nhi\n\n\nNone\n";
    assert_eq!(site.ssh(&words), (0, wanted.into(), String::new()));
    let shown = Terminal::beside_a_pipe(site.brine(&[&["ssh", "--stream"], &words[..]].concat())).finish();
    assert_eq!(shown.piped, wanted);
    assert!(shown.raw.contains("queued") && shown.text().contains("web | hi\n"), "{}", shown.raw);
    let unwatched = site.brine(&[&["ssh", "--no-progress", "--no-recap"], &words[..]].concat());
    assert_eq!(Terminal::beside_a_pipe(unwatched).finish().raw, "");
}

#[test]
fn the_recap_groups_hosts_and_failures() {
    let states = r#"
{% if grains.id in ['web1', 'web2'] %}
build:
  cmd.run: [name: "sleep 1; echo no disk on $ID >&2; exit 3", env: {ID: {{ grains.id }}}]
after: {test.nop: [require: [build]]}
{% else %}
fine: test.{{ 'nop' if grains.id == 'web3' else 'succeed_with_changes' }}
{% endif %}"#;
    let site = Site::with(&[("roster", FLEET), ("states/s.sls", states)]);
    let shown = Terminal::beside_a_pipe(site.brine(&["ssh", "*", "state.apply", "s", "concurrent=True"])).finish();
    let wanted = "
Recap of 6 hosts, after N
  1 unchanged
  1 changed: web4
  2 unreachable: gone1, gone2
  2 failed: web1, web2
Failures
  gone1, gone2:
    connect: <host> port 1 refused the connection; check the port, and that sshd is running
  web1, web2:
    cmd.run build (sleep 1; echo no disk on $ID >&2; exit 3)
      exit status 3
      no disk on <host>
Slowest states
   N  cmd.run build (sleep 1; echo no disk on $ID >&2; exit 3) on web";
    let text = timeless(&shown.text());
    assert!(text.starts_with(wanted) && text.ends_with("--retry-failed N"), "{text}");
    assert_eq!(shown.colour_of("2 failed"), Color::Idx(1));
    assert!(site.ssh(&["--recap", "web*", "test.ping"]).2.ends_with("\n  4 succeeded\n"));
    assert_eq!(site.ssh(&["--recap", "web1", "test.ping"]).2, "");
}

#[test]
fn a_diff_is_coloured_on_a_terminal() {
    let site =
        Site::with(&[("f", "kept\nold\n"), ("states/s.sls", "@HERE@/f: {file.managed: [contents: [kept, new]]}")]);
    let shown = Terminal::start(site.brine(&["ssh", "web", "state.apply", "s"]), 60, 100).finish();
    let colours = ["@@ -1", "kept", "-old", "+new"].map(|line| shown.colour_of(line));
    assert_eq!(colours, [Color::Idx(6), Color::Default, Color::Idx(1), Color::Idx(2)]);
}

#[test]
fn control_codes_from_a_host_are_shown_as_text() {
    let states = r#"
"a\e]0;title\a\e[41mb":
  cmd.run: [name: 'printf "c\033[2Jd\302\233e\n" >&2; sleep 1; exit 1']"#;
    let site = Site::with(&[("states/s.sls", states)]);
    for format in ["--out=highstate", "--out=events"] {
        let shown =
            Terminal::start(site.brine(&["ssh", "--stream", format, "*", "state.apply", "s"]), 200, 100).finish();
        assert!(["\x1b]", "\x07", "\x1b[41m", "\x1b[2J", "\u{9b}"].iter().all(|code| !shown.raw.contains(code)));
        assert!(shown.raw.contains("1/1  cmd.run a?]0;title??[41mb"), "the board: {}", shown.raw);
        assert!(shown.text().contains("\n      c?[2Jd?e\n"), "the recap: {}", shown.text());
    }
}

#[test]
fn output_is_streamed_while_its_command_runs() {
    let line =
        "echo early; echo oops >&2; for i in $(seq 600); do [ -e \"$HOME/go\" ] && break; sleep 0.1; done; printf late";
    let states = format!("s: {{cmd.run: [name: '{line}']}}");
    let step = "step: {salt.state: [tgt: web, sls: s]}";
    let jobs: [(&[&str], &str); 5] = [
        (&["ssh", "web", "state.apply", "s"], "web"),
        (&["ssh", "web", "cmd.run_all", line], "web"),
        (&["ssh", "web", "-r", line], "web"),
        (&["run", "state.orchestrate", "step"], "web"),
        (&["run", "state.orchestrate", "s"], "_master"),
    ];
    for (words, host) in jobs {
        let site = Site::with(&[("states/s.sls", &states), ("states/step.sls", step)]);
        let mut terminal = Terminal::beside_a_pipe(site.brine(&[words, &["--stream"]].concat()));
        let screen = terminal.until(&[&format!("{host} | early\n"), &format!("{host} ! oops\n")]);
        assert!(!screen.contains("| late"), "{screen}");
        open_gate(&site);
        assert!(terminal.finish().text().contains(&format!("{host} | late")), "{words:?}");
    }
}

#[test]
fn a_stream_has_each_state_and_none_of_the_output_that_salt_keeps_back() {
    let states = "
{% do salt['cmd.run']('echo from-the-sls') %}
a: {cmd.run: [name: echo shown, onlyif: echo from-a-guard]}
b: {cmd.run: [name: echo $X, env: {X: hidden}, hide_output: true]}
c: {cmd.script: [name: 'salt://c', template: jinja]}
d: {test.fail_without_changes: [comment: because]}";
    let script = "{% do salt['cmd.run']('echo from-a-template') %}echo scripted";
    let (_, _, stderr) =
        Site::with(&[("states/s.sls", states), ("states/c", script)]).ssh(&["--stream", "web", "state.apply", "s"]);
    let wanted = "web | shown
web: cmd.run a (echo shown) changed in N
web: cmd.run b (echo $X) changed in N
web | scripted
web: cmd.script c (salt://c) changed in N
web: test.fail_without_changes d failed in N
web:     because
";
    assert_eq!(timeless(&stderr), wanted);
}

#[test]
fn events_are_lines_of_json() {
    let site = Site::with(&[("states/s.sls", "a: {cmd.run: [name: echo hi; false]}")]);
    let (status, stdout, stderr) = site.ssh(&["--out=events", "--stream", "--jid=j", "web", "state.apply", "s"]);
    let kinds = |lines: &str| {
        let events = lines.lines().filter_map(|line| json::load(line).unwrap().get("event").cloned());
        let kinds = events.map(|event| event.as_map().map_or(&event, |map| map.keys().next().unwrap()).to_string());
        kinds.collect::<Vec<_>>().join(" ")
    };
    assert_eq!((status, stderr.as_str()), (20, ""));
    assert_eq!(
        kinds(&stdout),
        "started began reached planned delivery state_started output state_finished returned ended"
    );
    assert_eq!(kinds(&site.journal("j")), "started reached delivery state_started state_finished returned ended");
}

#[test]
fn an_orchestration_has_a_board_and_a_recap() {
    let steps = "roll: {salt.state: [tgt: 'web*', sls: gated, batch: 2, concurrent: true]}";
    let site = Site::with(&[("roster", FLEET), ("states/gated.sls", GATED), ("states/o.sls", steps)]);
    let mut terminal = Terminal::beside_a_pipe(site.brine(&["run", "state.orchestrate", "o"]));
    terminal.until(&["roll: 0 done, 0 failed, 2 running, 2 queued", "web2", "2/2  cmd.run gate"]);
    open_gate(&site);
    let text = timeless(&terminal.finish().text());
    let wanted = "roll: running\nroll: done\n\nRecap of 4 hosts, after N\n  4 changed: web1, web2, web3, web4";
    assert!(text.starts_with(wanted), "{text}");
}

use std::time::Duration;

use super::*;
use crate::accounts::{Account, User};
use crate::fs::Mode;

fn sh(line: &str) -> Command {
    Command::shell("/bin/sh", line)
}

/// Both ways of creating a process: a umask forces the fork.
fn both(command: Command) -> [Command; 2] {
    [command.clone(), command.umask(Mode::new(0o022))]
}

#[test]
fn arguments_are_not_read_by_a_shell() {
    assert_eq!(Command::new("echo").arg("$HOME; *").read().unwrap(), "$HOME; *");
}

#[test]
fn faults_name_the_program() {
    let fault = |command: Command| command.read().unwrap_err().to_string();
    assert_eq!(fault(Command::new("no-such-tool")), "cannot run no-such-tool: there is no such program");
    assert_eq!(fault(sh("echo no >&2; exit 3")), "/bin/sh exited with status 3: no");
    assert_eq!(fault(sh("kill -9 $$")), "/bin/sh was killed by signal 9");
    assert_eq!(fault(sh("true").cwd("/no/such")), "the working folder /no/such does not exist");
    assert_eq!(fault(sh("\0")), "cannot run /bin/sh: an argument or a variable holds a NUL byte");
}

#[test]
fn input_larger_than_a_pipe_passes_through_or_is_ignored() {
    let input = vec![0xe9; 1 << 20];
    assert_eq!(Command::new("cat").stdin(input.clone()).run().unwrap().stdout, input);
    assert!(Command::new("true").stdin(input).run().unwrap().status.is_success());
}

#[test]
fn endless_output_is_cut_off_and_says_so() {
    let output = sh("head -c 16777316 /dev/zero").run().unwrap();
    assert!(output.stdout.ends_with(b"\0\n[100 more bytes were left out]"));
}

#[test]
fn folder_variables_and_umask_apply() {
    let command = sh("echo $PWD $A $LC_TIME ${HOME-none} $(umask)").cwd("/usr").env("A", "a b").clean_env(true);
    assert_eq!(command.umask(Mode::new(0o027)).read().unwrap(), "/usr a b C none 0027");
}

#[test]
fn a_child_inherits_no_descriptor_and_no_ignored_signal() {
    let _leaked = rustix::io::dup(std::io::stdin()).unwrap();
    for command in both(sh("ls /proc/$$/fd; grep SigIgn /proc/self/status")) {
        let report = command.read().unwrap();
        let (descriptors, ignored) = report.split_once("SigIgn:\t").unwrap();
        assert_eq!(descriptors, "0\n1\n2\n");
        // Above the first 31 are the C library's own.
        assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 0x7fff_ffff, 0);
    }
}

#[test]
fn a_timeout_kills_the_whole_group() {
    for command in both(sh("sleep 600 & echo $!; wait").timeout(Duration::from_secs(1))) {
        let output = command.run().unwrap();
        assert_eq!(output.status, Status::TimedOut);
        let gone = format!("while grep -qs '^State:.[RS]' /proc/{}/status; do sleep 0.1; done", output.stdout_text());
        sh(&gone).timeout(Duration::from_secs(60)).read().unwrap();
    }
}

#[test]
fn a_daemon_that_holds_the_pipes_is_not_waited_for_and_can_go_on_printing() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = sh("mkfifo go done; (cat go; echo later && echo alive >done) & echo started").cwd(folder.path());
    assert_eq!(daemon.read().unwrap(), "started");
    assert_eq!(sh("echo >go; cat done").cwd(folder.path()).timeout(Duration::from_secs(60)).read().unwrap(), "alive");
}

#[test]
fn only_root_becomes_another_user() {
    let nobody = User::require("nobody").unwrap();
    let outcome = sh("echo $(id -u) $(id -G) $USER").user(nobody.clone()).read();
    if rustix::process::geteuid().is_root() {
        assert_eq!(outcome.unwrap(), format!("{} {} nobody", nobody.uid, nobody.gid));
    } else {
        assert_eq!(outcome.unwrap_err().to_string(), "only root can run /bin/sh as another user or group");
    }
}

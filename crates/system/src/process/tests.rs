use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::*;
use crate::accounts::{Account, User};
use crate::fs::Mode;
use crate::{System, Writer};

fn sh(line: &str) -> Command {
    Command::shell("/bin/sh", line)
}

fn writer() -> Writer {
    System::default().writer(None)
}

#[test]
fn arguments_are_not_read_by_a_shell() {
    assert_eq!(Command::new("echo").arg("$HOME; *").read(&writer()).unwrap(), "$HOME; *");
}

#[test]
fn faults_name_the_program() {
    let fault = |command: Command| command.read(&writer()).unwrap_err().to_string();
    assert_eq!(fault(Command::new("no-such-tool")), "cannot run no-such-tool: there is no such program");
    assert_eq!(fault(sh("echo no >&2; exit 3")), "/bin/sh exited with status 3: no");
    assert_eq!(fault(sh("kill -9 $$")), "/bin/sh was killed by signal 9");
    assert_eq!(fault(sh("true").cwd("/no/such")), "the working folder /no/such does not exist");
    assert_eq!(fault(sh("\0")), "cannot run /bin/sh: nul byte found in provided data");
}

#[test]
fn input_larger_than_a_pipe_passes_through_or_is_ignored() {
    let input = vec![0xe9; 1 << 20];
    assert_eq!(Command::new("cat").stdin(input.clone()).run(&writer()).unwrap().stdout, input);
    assert!(Command::new("true").stdin(input).run(&writer()).unwrap().status.is_success());
}

#[test]
fn endless_output_is_cut_off_and_says_so() {
    let output = sh("head -c 16777316 /dev/zero").run(&writer()).unwrap();
    assert!(output.stdout.ends_with(b"\0\n[100 more bytes were left out]"));
    assert!(sh("head -c 16777316 /dev/zero").read(&writer()).unwrap_err().to_string().contains("more than 16 MiB"));
}

#[test]
fn folder_variables_and_umask_apply() {
    let command = sh("echo $PWD $A $LC_TIME ${HOME-none} $(umask)").cwd("/usr").env("A", "a b").clean_env(true);
    assert_eq!(command.umask(Mode::new(0o027)).read(&writer()).unwrap(), "/usr a b C none 0027");
    assert_eq!(sh("umask").read(&System::default().reader(Some(Mode::new(0o071)))).unwrap(), "0071");
}

#[test]
fn a_child_inherits_no_descriptor_and_no_ignored_signal() {
    let _leaked = rustix::io::dup(std::io::stdin()).unwrap();
    let report = sh("ls /proc/$$/fd; grep SigIgn /proc/self/status").read(&writer()).unwrap();
    let (descriptors, ignored) = report.split_once("SigIgn:\t").unwrap();
    assert_eq!(descriptors, "0\n1\n2\n");
    // Above the first 31 are the C library's own.
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 0x7fff_ffff, 0);
}

fn is_running(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
}

#[test]
fn a_timeout_kills_what_the_command_started() {
    let output = sh("setsid sleep 600 & echo $!; wait").timeout(Duration::from_secs(2)).run(&writer()).unwrap();
    assert_eq!(output.status, Status::TimedOut);
    assert!(!is_running(&output.stdout_text()));
}

#[test]
fn a_kill_ends_the_whole_tree_of_that_job_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let line = r#"
        echo 'echo $$ >>$PIDS; exec sleep 600' >$PIDS.sh
        timeout 600 sh $PIDS.sh &
        env -i PIDS=$PIDS setsid sh $PIDS.sh &
        (env -i PIDS=$PIDS sh $PIDS.sh &)
        (setsid sh $PIDS.sh &)
        wait"#;
    let start = |name: &str| {
        let (system, pids) = (System::default(), folder.path().join(name));
        system.export("PIDS", &pids);
        let events = Arc::new(Mutex::new(Vec::new()));
        let seen = events.clone();
        system.watch_children(move |event| seen.lock().push(event));
        let writer = system.writer(None);
        let command = std::thread::spawn(move || sh(line).clean_env(true).run(&writer).unwrap());
        let listed = || std::fs::read_to_string(&pids).unwrap_or_default();
        while listed().lines().count() < 4 {
            std::thread::sleep(Duration::from_millis(10));
        }
        (system, command, listed(), events)
    };
    for (system, command, pids, events) in [start("first"), start("second")] {
        assert_eq!(pids.lines().filter(|pid| is_running(pid)).count(), 4);
        system.kill_all();
        assert_eq!(pids.lines().find(|pid| is_running(pid)), None);
        let Output { pid, status, .. } = command.join().unwrap();
        assert_eq!(status, Status::Signalled(9));
        assert_eq!(*events.lock(), [ChildEvent::Starting, ChildEvent::Started(pid), ChildEvent::Ended(pid)]);
    }
}

#[test]
fn a_daemon_that_holds_the_pipes_is_not_waited_for_and_can_go_on_printing() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = sh("mkfifo go done; (cat go; echo later && echo alive >done) & echo started").cwd(folder.path());
    assert_eq!(daemon.read(&writer()).unwrap(), "started");
    assert_eq!(
        sh("echo >go; cat done").cwd(folder.path()).timeout(Duration::from_secs(60)).read(&writer()).unwrap(),
        "alive"
    );
}

#[test]
fn only_root_becomes_another_user() {
    let nobody = User::require("nobody").unwrap();
    let outcome = sh("echo $(id -u) $(id -G) $USER").user(nobody.clone()).read(&writer());
    if rustix::process::geteuid().is_root() {
        assert_eq!(outcome.unwrap(), format!("{} {} nobody", nobody.uid, nobody.gid));
    } else {
        assert_eq!(outcome.unwrap_err().to_string(), "only root can run /bin/sh as another user or group");
    }
}

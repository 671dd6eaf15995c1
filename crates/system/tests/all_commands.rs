//! What concerns every command of a process, and so needs a process of its own.

use brine_system::process::{self, Command, Status};

#[test]
fn running_commands_get_the_exported_variable_and_can_all_be_killed() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    Command::new("mkfifo").arg(&pipe).read().unwrap();
    process::export("TOKEN", "t0");
    let command = Command::shell("/bin/sh", "echo $TOKEN >pipe; sleep 600").cwd(folder.path()).clean_env(true);
    let running = std::thread::spawn(move || command.run());
    assert_eq!(std::fs::read_to_string(pipe).unwrap(), "t0\n");
    process::kill_all();
    assert_eq!(running.join().unwrap().unwrap().status, Status::Signalled(9));
}

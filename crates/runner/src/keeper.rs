//! Ends a job's commands if its runner dies first, and keeps the host lock until they have gone.
//!
//! The keeper is a second process, which the runner starts just before its first command. It shares the lock's open
//! files, and reads from a pipe which commands are running. What a finished command has left in the background, such
//! as a daemon, is not on that list, and is neither killed nor waited for.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use brine_system::System;
use brine_system::process::{ChildEvent, kill_tree};
use brine_wire::PARENT_VARIABLE;
use rustix::time::{ClockId, clock_gettime};

pub const FLAG: &str = "--keep";
const RECHECK: Duration = Duration::from_millis(50);

/// Has a keeper watch the commands of `system`. `holder` is the value of `BRINE_PARENT_JOB` in them.
pub fn watch(system: &System, lock: Option<[File; 2]>, holder: String) {
    let pipe = OnceLock::new();
    system.watch_children(move |event| {
        // If no process can be started, the command will fail too, and say why.
        let Ok(pipe) = pipe.get_or_init(|| start(lock.as_ref(), &holder)) else { return };
        let line = match event {
            ChildEvent::Starting => format!("starting {}\n", ticks_since_boot()),
            ChildEvent::NotStarted => "failed 0\n".into(),
            ChildEvent::Started(pid) => format!("started {pid}\n"),
            ChildEvent::Ended(pid) => format!("ended {pid}\n"),
        };
        let _ = <&ChildStdin>::write_all(&mut &*pipe, line.as_bytes());
    });
}

fn start(lock: Option<&[File; 2]>, holder: &str) -> io::Result<ChildStdin> {
    let mut command = Command::new("/proc/self/exe");
    // Another name and another group keep it clear of a signal that is aimed at the runner.
    command.arg0("brine-keeper").args([FLAG, &std::process::id().to_string(), holder]).process_group(0);
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Some([machine, note]) = lock {
        command.stdout(machine.try_clone()?).stderr(note.try_clone()?);
    }
    command.spawn()?.stdin.take().ok_or_else(|| io::Error::other("the keeper has no input"))
}

/// Returns the time in the unit of `/proc/PID/stat`.
fn ticks_since_boot() -> u64 {
    let elapsed: Duration = clock_gettime(ClockId::Boottime).try_into().unwrap_or_default();
    elapsed.as_millis() as u64 / 10
}

/// Does the keeper's work. It returns once `runner` and all its commands have gone.
pub fn serve(runner: &str, holder: &str) {
    let (mut running, mut starting) = (HashSet::new(), Vec::new());
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let Some((event, Ok(number))) = line.split_once(' ').map(|(event, number)| (event, number.parse::<u64>()))
        else {
            continue;
        };
        match event {
            "starting" => starting.push(number),
            "ended" => running.retain(|&pid| pid != number),
            _ => {
                starting.pop();
                running.extend((event == "started").then_some(number));
            }
        }
    }
    if let Some(&since) = starting.first() {
        while parent_id().to_string() == runner {
            thread::sleep(RECHECK);
        }
        running.extend(unannounced(since, holder));
    }
    for pid in running.into_iter().filter_map(|pid| u32::try_from(pid).ok()) {
        // What cannot be killed, such as a command under `sudo`, is waited for.
        while !kill_tree(pid) {
            thread::sleep(RECHECK);
        }
    }
}

/// Finds a command that the runner started in the instant before it died. It leads a new session, and has been
/// adopted by the same process as the keeper.
fn unannounced(since: u64, holder: &str) -> Vec<u64> {
    let variable = format!("{PARENT_VARIABLE}={holder}");
    let is_command = |pid: u64| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // The numbers are those of proc_pid_stat(5), whose third field comes first here.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let is_new_orphan = field(4)? == u64::from(parent_id()) && field(6)? == pid && field(22)? >= since;
        let environment = is_new_orphan.then(|| fs::read(format!("/proc/{pid}/environ")).ok())??;
        Some(environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| is_command(pid) == Some(true))
        .collect()
}

//! Moves a job out of its login session on a host where systemd-logind kills a session's processes when it closes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use brine_functions::{Error, Result, fail};

/// An earlier folder's file hides one of the same name in a later folder.
const CONFIG_FOLDERS: [&str; 4] = ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd"];
const MOVE_TIME: Duration = Duration::from_secs(10);

/// Returns a warning if the job needs to be moved and cannot be.
pub fn outlive_session() -> Option<String> {
    if !is_in_session() || !kills_user_processes(&read_config()) {
        return None;
    }
    let cause = move_to_own_scope().err()?;
    Some(format!("logind has KillUserProcesses=yes, so a lost connection will kill this job ({cause})"))
}

fn is_in_session() -> bool {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let is_session = |name: &str| name.starts_with("session-") && name.ends_with(".scope");
    groups.lines().any(|line| line.rsplit('/').next().is_some_and(is_session))
}

/// Joins `logind.conf` and its drop-ins, in the order in which logind reads them.
fn read_config() -> String {
    let main = CONFIG_FOLDERS.iter().map(|folder| Path::new(folder).join("logind.conf")).find(|file| file.exists());
    let folders =
        CONFIG_FOLDERS.iter().rev().filter_map(|folder| fs::read_dir(Path::new(folder).join("logind.conf.d")).ok());
    let drop_ins: BTreeMap<_, PathBuf> =
        folders.flatten().flatten().map(|entry| (entry.file_name(), entry.path())).collect();
    let files =
        main.into_iter().chain(drop_ins.into_values()).filter(|file| file.extension().is_some_and(|it| it == "conf"));
    files.filter_map(|file| fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n")
}

/// The stock file shows the distribution's default as a comment.
fn kills_user_processes(config: &str) -> bool {
    let last_value = |key| {
        let mut settings = config.lines().filter_map(|line| line.split_once('='));
        settings.rfind(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_lowercase())
    };
    let value = last_value("KillUserProcesses").or_else(|| last_value("#KillUserProcesses"));
    matches!(value.as_deref(), Some("yes" | "y" | "true" | "t" | "on" | "1"))
}

/// Lists this process, and the shim and `sudo` above it. Left behind, `sudo` would pass logind's SIGTERM on.
fn own_processes() -> Vec<String> {
    let launcher = |pid: &String| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned();
        let name = fs::read_to_string(format!("/proc/{parent}/comm")).ok()?;
        ["sh", "sudo"].contains(&name.trim_end()).then_some(parent)
    };
    std::iter::successors(Some(std::process::id().to_string()), launcher).collect()
}

fn move_to_own_scope() -> Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let pids = if is_root { own_processes() } else { vec![std::process::id().to_string()] };
    let mut call = Command::new("busctl");
    call.args([if is_root { "--system" } else { "--user" }, "--timeout=10", "call", "org.freedesktop.systemd1"]);
    call.args([
        "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager",
        "StartTransientUnit",
        "ssa(sv)a(sa(sv))",
    ]);
    call.args([&format!("brine-job-{}.scope", std::process::id()), "fail", "1", "PIDs", "au", &pids.len().to_string()]);
    let output =
        call.args(pids).arg("0").stdin(Stdio::null()).output().map_err(|cause| Error::during("busctl", cause))?;
    if !output.status.success() {
        fail!("busctl: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    let deadline = Instant::now() + MOVE_TIME;
    while is_in_session() {
        if Instant::now() > deadline {
            fail!("systemd has not moved the job to a scope of its own");
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_setting_counts_and_else_the_default_in_the_comment() {
        for (config, kills) in [
            ("", false),
            ("[Login]\n#KillUserProcesses=yes\n", true),
            ("KillUserProcesses=no\n#KillUserProcesses=yes\n", false),
            ("#KillUserProcesses=no\nKillUserProcesses=no\n KillUserProcesses = True\n", true),
        ] {
            assert_eq!(super::kills_user_processes(config), kills, "{config}");
        }
    }
}

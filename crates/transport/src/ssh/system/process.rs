//! Starts the system's `ssh`, collects what it says, and ends it.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::arguments;
use super::askpass::Askpass;
use crate::channel::STDERR_TAIL;
use crate::printable;
use crate::ssh::options::SshOptions;

const PARTING: Duration = Duration::from_secs(1);
/// A socket's path has room for 107 bytes, and `ssh` adds 17 to ours while it makes it.
const LONGEST_TEMP_FOLDER: usize = 60;

/// Dropping this ends `ssh`.
pub(super) struct Process {
    /// It is empty if there is no `ssh` to run.
    pub pid: String,
    /// `ssh` closes its stdout when it has logged in, or failed.
    pub stdout: BufReader<ChildStdout>,
    supervisor: Child,
    stderr: JoinHandle<Vec<u8>>,
    folder: TempDir,
}

impl Process {
    /// `first` holds options that prevail over all others.
    pub async fn start(options: &SshOptions, first: &[&str]) -> io::Result<(Self, Askpass)> {
        let base = Some(std::env::temp_dir()).filter(|folder| folder.as_os_str().len() <= LONGEST_TEMP_FOLDER);
        let mut folder = tempfile::Builder::new();
        folder.prefix("brine-ssh-").permissions(Permissions::from_mode(0o700));
        let folder = folder.tempdir_in(base.unwrap_or_else(|| "/tmp".into()))?;
        let inside = |name| folder.path().join(name);
        let askpass = Askpass::new(folder.path(), options.program_folder.as_deref().unwrap_or(folder.path()))?;
        std::fs::write(inside("config"), arguments::config(options))?;

        let mut command = Command::new("/bin/sh");
        command.args(["-c", include_str!("supervise.sh"), "brine-ssh"]).arg(folder.path()).arg(&askpass.program);
        command.args(["-N", "-l", &options.user, "-F"]).arg(inside("config")).arg("-E").arg(inside("log"));
        let usual = arguments::options(options, &inside("socket"));
        command.args(first.iter().copied().chain(usual.iter().map(String::as_str)).flat_map(|option| ["-o", option]));
        command.args(["--", options.bare_alias()]);
        command.env("SSH_ASKPASS", &askpass.program).env("SSH_ASKPASS_REQUIRE", "force");
        // `ssh` runs a ProxyCommand with SHELL, which for a service account may be nologin.
        command.env("BRINE_SSH_FOLDER", folder.path()).env("SHELL", "/bin/sh");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C must leave the connection up, so that a job can be stopped over it.
        let mut supervisor = command.process_group(0).spawn()?;
        let (Some(stdout), Some(mut stderr)) = (supervisor.stdout.take(), supervisor.stderr.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let stderr = tokio::spawn(async move {
            let mut said = Vec::new();
            while let Ok(1..) = stderr.read_buf(&mut said).await {
                said.drain(..said.len().saturating_sub(STDERR_TAIL));
            }
            said
        });
        let (mut stdout, mut pid) = (BufReader::new(stdout), String::new());
        stdout.read_line(&mut pid).await?;
        Ok((Self { pid: pid.trim().to_owned(), stdout, supervisor, stderr, folder }, askpass))
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Returns what `ssh` itself has said. A host's banner goes to stderr, and so cannot hide any of it.
    pub fn log(&self) -> String {
        printable(&std::fs::read(self.folder.path().join("log")).unwrap_or_default())
    }

    /// Ends `ssh`, which says goodbye to the host. Returns its stderr, and then its log.
    pub async fn end(mut self) -> String {
        let log = self.log();
        let ending = async {
            // Waiting closes the supervisor's input.
            let _ = self.supervisor.wait().await;
            (&mut self.stderr).await.unwrap_or_default()
        };
        printable(&timeout(PARTING, ending).await.unwrap_or_default()) + "\n" + &log
    }
}

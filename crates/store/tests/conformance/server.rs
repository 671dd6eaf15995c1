//! A throw-away PostgreSQL server, run by `tests/postgres`. The end-to-end tests use this file too.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

/// It lasts as long as this value, or as this process if that is killed first.
pub struct Server {
    lease: Child,
    pub folder: PathBuf,
    pub port: String,
    databases: AtomicUsize,
}

fn script() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/postgres")
}

fn output(command: &mut Command) -> io::Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("{command:?}: {}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

impl Server {
    /// `runner` awaits a program and its arguments, and runs them on the network where the server is wanted.
    pub fn new(runner: Command) -> io::Result<Self> {
        Self::lease(runner, None)
    }

    /// Starts a standby, for which this server's commits wait from now on.
    pub fn standby(&self, runner: Command) -> io::Result<Self> {
        Self::lease(runner, Some(&self.folder))
    }

    fn lease(runner: Command, primary: Option<&Path>) -> io::Result<Self> {
        let mut command = Command::new(script());
        command.arg("lease").args(primary);
        // Out of Ctrl-C's reach, so that it can clean up after us.
        let mut lease = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let folder = lease.stdout.take().and_then(|said| BufReader::new(said).lines().next());
        let folder =
            folder.ok_or_else(|| io::Error::other("no server; tests/postgres said why on standard error"))??;
        let mut server = Self { lease, folder: folder.into(), port: String::new(), databases: 0.into() };
        server.port = server.start(runner)?;
        Ok(server)
    }

    pub fn start(&self, mut runner: Command) -> io::Result<String> {
        output(runner.arg(script()).arg("start").arg(&self.folder))
    }

    /// As in a crash.
    pub fn stop(&self) -> io::Result<()> {
        output(Command::new(script()).arg("stop").arg(&self.folder).arg("immediate")).map(drop)
    }

    pub fn promote(&self) -> io::Result<()> {
        self.sql("/postgres", "SELECT pg_promote()").map(drop)
    }

    /// Starts a PgBouncer before this server, with `settings` on top of the stock ones, and returns its port.
    pub fn pooler(&self, mut runner: Command, settings: &[&str]) -> io::Result<String> {
        output(runner.arg(script()).arg("pool").arg(&self.folder).args(settings))
    }

    /// Makes this server's poolers lead to `other`.
    #[allow(dead_code, reason = "only the end-to-end tests call it")]
    pub fn repoint(&self, other: &Self) -> io::Result<()> {
        output(Command::new(script()).arg("repoint").arg(&self.folder).arg(&other.folder)).map(drop)
    }

    /// Returns `url`, which names this server, with these ports in its place.
    pub fn through(&self, url: &str, ports: &[&str]) -> String {
        let servers: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        url.replace(&format!("127.0.0.1:{}", self.port), &servers.join(","))
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> io::Result<String> {
        let name = format!("d{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("/postgres", &format!("CREATE DATABASE {name} OWNER brine"))?;
        Ok(format!("postgres://brine:pass%2Fword@127.0.0.1:{}/{name}", self.port))
    }

    pub fn sql(&self, url: &str, sql: &str) -> io::Result<String> {
        let database = url.rsplit('/').next().unwrap_or_default();
        output(Command::new(script()).arg("sql").arg(&self.folder).args([database, sql]))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the lease's standard input, which is its cue.
        let _ = self.lease.wait();
    }
}

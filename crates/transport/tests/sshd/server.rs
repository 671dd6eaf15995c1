use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use brine_transport::{Connection, Connector, Error, SshOptions, Terminal};
use tempfile::TempDir;

const SSHD: &str = "/usr/sbin/sshd";

type Log = Arc<Mutex<Vec<String>>>;

/// Starts a server with these lines of configuration, or skips the test.
macro_rules! sshd {
    ($($line:expr),*) => {
        match crate::server::Sshd::start(&[$($line),*]) {
            Some(server) => server,
            None => return,
        }
    };
}
pub(crate) use sshd;

/// A child that ends with its test.
pub struct Daemon(pub Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// An sshd that admits the current user with the key `id`, or any key signed by `ca`. Its host keys are `host`, with a
/// certificate from `ca`, and `host_ecdsa`; `known_hosts` lists the first. The line
/// `HostKey HERE/host_rsa` adds a short RSA key, with a certificate that it signed itself using SHA-1.
pub struct Sshd {
    pub port: u16,
    pub user: String,
    log: Log,
    _daemon: Daemon,
    folder: TempDir,
}

impl Sshd {
    pub fn start(extra: &[&str]) -> Option<Self> {
        if !Path::new(SSHD).exists() {
            assert!(std::env::var_os("CI").is_none(), "CI needs {SSHD}");
            eprintln!("skipped: there is no {SSHD}");
            return None;
        }
        // Only root needs this folder, and only root can make it.
        let _ = fs::create_dir_all("/run/sshd");
        let folder = tempfile::tempdir().unwrap();
        shell(
            folder.path(),
            "for key in host id ca; do ssh-keygen -qt ed25519 -N '' -f $key; done; ssh-keygen -qt ecdsa -N '' -f host_ecdsa
             ssh-keygen -qs ca -I host -h -n 127.0.0.1 host.pub; cp id.pub authorized_keys",
        );
        if extra.contains(&"HostKey HERE/host_rsa") {
            let script = "ssh-keygen -qt rsa -b 1024 -N '' -f host_rsa
                          ssh-keygen -qs host_rsa -t ssh-rsa -I host -h -n 127.0.0.1 host_rsa.pub";
            shell(folder.path(), script);
        }
        let at = folder.path().display();
        let address = if extra.contains(&"AddressFamily inet6") { "::1" } else { "127.0.0.1" };
        let config = format!(
            "{}\nListenAddress {address}\nHostKey {at}/host\nHostKey {at}/host_ecdsa\nHostCertificate {at}/host-cert.pub\n\
             AuthorizedKeysFile {at}/authorized_keys\nTrustedUserCAKeys {at}/ca.pub\nStrictModes no\nPidFile none\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv HOME={at}\n",
            extra.join("\n").replace("HERE", &at.to_string())
        );
        fs::write(folder.path().join("sshd_config"), config).unwrap();
        // Another test may take the port before sshd does.
        let (port, daemon, log) = (0..5).find_map(|_| listen(folder.path())).unwrap();
        let server = Self { port, user: shell(folder.path(), "id -un"), log, _daemon: daemon, folder };
        server.know(&format!("NAME {}", server.public("host")));
        Some(server)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn shell(&self, script: &str) -> String {
        shell(self.folder.path(), script)
    }

    pub fn public(&self, key: &str) -> String {
        fs::read_to_string(self.path(&format!("{key}.pub"))).unwrap()
    }

    /// Replaces `known_hosts`. `NAME` stands for this server.
    pub fn know(&self, lines: &str) {
        fs::write(self.path("known_hosts"), lines.replace("NAME", &format!("[127.0.0.1]:{}", self.port))).unwrap();
    }

    /// Options that depend on nothing of the user's.
    pub fn options_for(&self, host: &str) -> SshOptions {
        let mut options = SshOptions::new(host, &self.user);
        options.agent = None;
        options.config_files.clear();
        options.global_known_hosts_files.clear();
        options.known_hosts_files = vec![self.path("known_hosts")];
        options
    }

    pub fn options(&self, more: &[&str]) -> SshOptions {
        let mut options = self.options_for("127.0.0.1");
        options.port = self.port;
        options.key_files = vec![self.path("id")];
        more.iter().for_each(|option| options.apply(option).unwrap());
        options
    }

    /// Waits for `count` logins to be logged, and says how many have been.
    pub async fn logins(&self, count: usize) -> usize {
        self.logged("Accepted publickey", count).await
    }

    /// Waits for `count` lines with `words` to be logged, and says how many have been.
    pub async fn logged(&self, words: &str, count: usize) -> usize {
        loop {
            let seen = self.log.lock().unwrap().iter().filter(|line| line.contains(words)).count();
            if seen >= count {
                return seen;
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }
}

fn listen(folder: &Path) -> Option<(u16, Daemon, Log)> {
    let port = free_port();
    let mut sshd = Command::new(SSHD);
    sshd.args(["-D", "-e", "-p", &port.to_string(), "-f"]).arg(folder.join("sshd_config")).stderr(Stdio::piped());
    let mut daemon = Daemon(sshd.spawn().unwrap());
    let mut lines = BufReader::new(daemon.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    lines.by_ref().inspect(|line| eprintln!("sshd: {line}")).find(|line| line.starts_with("Server listening"))?;
    let log = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&log);
    std::thread::spawn(move || lines.for_each(|line| kept.lock().unwrap().push(line)));
    Some((port, daemon, log))
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Returns the same options for the built-in client and for the system's `ssh`.
pub fn both(options: SshOptions) -> [SshOptions; 2] {
    let mut system = options.clone();
    system.needs_system_ssh = Some("the test".into());
    [options, system]
}

pub async fn connect(options: &SshOptions) -> Result<Connection, Error> {
    Connector::new().connect(options).await
}

pub async fn stdout(connection: &Connection, command: &str) -> String {
    String::from_utf8(connection.run(command, Terminal::None).await.unwrap().stdout).unwrap()
}

pub async fn assert_reaches(options: &SshOptions) {
    assert_eq!(stdout(&connect(options).await.unwrap(), "echo in").await, "in\n");
}

/// The stage and the message.
pub async fn refusal(options: &SshOptions) -> String {
    let error = connect(options).await.err().unwrap();
    format!("{}: {error}", error.stage())
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

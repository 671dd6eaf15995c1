//! Says where the database is and how to log in, in libpq's terms. Nothing that is printed from here holds the password.

mod parameters;
mod password_file;
pub(super) mod security;

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use socket2::TcpKeepalive;

use self::parameters::Parameters;
use self::security::Security;

const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// A connection string, completed from a service file, the `PG*` variables and `~/.pgpass`.
#[derive(Clone)]
pub struct Address {
    pub(super) servers: Vec<Server>,
    pub(super) user: String,
    pub(super) database: String,
    password: Option<String>,
    password_file: Option<PathBuf>,
    pub(super) application_name: String,
    pub(super) options: Option<String>,
    /// Each address of each server gets this long to answer.
    pub(super) connect_timeout: Duration,
    pub(super) keepalive: Option<TcpKeepalive>,
    pub(super) tcp_user_timeout: Duration,
    pub(super) security: Security,
}

#[derive(Clone)]
pub(super) struct Server {
    /// This is a name, an address, or the folder of a socket.
    pub host: String,
    /// `hostaddr` takes the place of a look-up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Server {
    fn new(host: Option<&str>, address: Option<&str>, port: Option<&str>) -> Result<Self, String> {
        let [host, address, port] = [host, address, port].map(|part| part.filter(|part| !part.is_empty()));
        let port = port.map_or(Some(5432), |port| port.parse().ok().filter(|&port| port > 0));
        let port = port.ok_or("invalid port: expected a number from 1 to 65535")?;
        let has_socket = |folder: &&str| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists();
        Ok(Self {
            host: host
                .or(address)
                .or_else(|| SOCKET_FOLDERS.into_iter().find(has_socket))
                .unwrap_or("localhost")
                .into(),
            address: address.map(str::parse).transpose().map_err(|_| "hostaddr is not an IP address")?,
            port,
        })
    }

    /// Returns the path of its Unix socket, if it is reached through one. `@` starts an abstract name.
    pub fn socket(&self) -> Option<PathBuf> {
        let folder = match self.host.strip_prefix('@') {
            Some(name) => format!("\0{name}"),
            None => Some(self.host.clone()).filter(|host| host.starts_with('/'))?,
        };
        self.address.is_none().then(|| format!("{folder}/.s.PGSQL.{}", self.port).into())
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

fn servers(parameters: &Parameters) -> Result<Vec<Server>, String> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| parameters.list(name));
    let count = hosts.len().max(addresses.len()).max(1);
    if ![hosts.len(), addresses.len()].iter().all(|length| [0, count].contains(length)) {
        return Err("host and hostaddr need the same number of entries".into());
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err("give one port, or one for each host".into());
    }
    let port = |index| ports.get(index).or(ports.first()).copied();
    (0..count).map(|index| Server::new(hosts.get(index).copied(), addresses.get(index).copied(), port(index))).collect()
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parameters = Parameters::read(text)?;
        // Each of these means the server that can be written to, since no other is of use.
        parameters.choice("target_session_attrs", &[("any", ()), ("read-write", ()), ("primary", ())])?;
        parameters.choice("replication", &[("false", ()), ("off", ()), ("no", ()), ("0", ())])?;
        parameters.choice("min_protocol_version", &[("3.0", ())])?;
        if let Some(name) = ["sslpassword", "sslkeylogfile"].into_iter().find(|name| parameters.get(name).is_some()) {
            return Err(format!("brine does not support {name}"));
        }
        let text = |name| parameters.get(name).map(str::to_owned);
        let seconds = |name, usual| parameters.positive(name).map(|it| Duration::from_secs(it.unwrap_or(usual).into()));
        let user = text("user").or_else(|| whoami::username().ok()).ok_or("name a user: this account has no name")?;
        let servers = servers(&parameters)?;
        // With the defaults, a machine that has vanished is noticed after 10 s.
        let keepalive = TcpKeepalive::new()
            .with_time(seconds("keepalives_idle", 4)?)
            .with_interval(seconds("keepalives_interval", 2)?)
            .with_retries(parameters.positive("keepalives_count")?.unwrap_or(3));
        let keepalive = (parameters.get("keepalives") != Some("0")).then_some(keepalive);
        Ok(Self {
            database: text("dbname").unwrap_or_else(|| user.clone()),
            password: text("password"),
            password_file: text("passfile").map(Into::into).or_else(|| Some(std::env::home_dir()?.join(".pgpass"))),
            application_name: text("application_name").or(text("fallback_application_name")).unwrap_or("brine".into()),
            options: text("options"),
            connect_timeout: seconds("connect_timeout", if servers.len() > 1 { 5 } else { 10 })?,
            tcp_user_timeout: Duration::from_millis(parameters.positive("tcp_user_timeout")?.unwrap_or(10_000).into()),
            security: Security::read(&parameters)?,
            keepalive,
            servers,
            user,
        })
    }
}

impl Address {
    /// Returns the password for `server`. The password file is read each time, so a change to it needs no restart.
    pub(super) fn password(&self, server: &Server) -> Result<String, String> {
        let host = if SOCKET_FOLDERS.contains(&&*server.host) { "localhost" } else { &server.host };
        let wanted = [host, &server.port.to_string(), &self.database, &self.user];
        let found = match (&self.password, &self.password_file) {
            (None, Some(file)) => password_file::look_up(file, wanted)?,
            (given, _) => given.clone(),
        };
        found.ok_or_else(|| "it asks for a password; give one in ~/.pgpass, PGPASSWORD or the URL".into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.servers.iter().map(Server::to_string).collect();
        write!(out, "postgres://{}@{}/{}", self.user, servers.join(","), self.database)
    }
}

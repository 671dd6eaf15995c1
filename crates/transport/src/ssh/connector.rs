//! From options to a logged-in session.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{self, Config};
use russh::keys::PublicKeyOrCertificate;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::file_cache::FileCache;
use super::identity::Identity;
use super::known_hosts::{self, Line};
use super::login::Login;
use super::options::{AddressFamily, SshOptions, in_ssh_folder};
use super::session::Session;
use super::trust::{Standing, Trust};
use crate::{Connection, Error, HostKeyError, Secret, printable};

/// A busy sshd drops new connections at random (`MaxStartups`). These are the pauses before trying again.
const RETRY_PAUSES: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_millis(300), Duration::from_millis(900), Duration::from_secs(2)];

/// Opens SSH connections. Share one among all hosts: it decrypts each key and parses each known-hosts file once.
#[derive(Clone, Default)]
pub struct Connector(Arc<Files>);

#[derive(Default)]
struct Files {
    identities: FileCache<Option<Secret>, Identity>,
    known_hosts: FileCache<(), Result<Arc<[Line]>, String>>,
}

impl Connector {
    pub fn new() -> Self {
        Self::default()
    }

    pub async fn connect(&self, options: &SshOptions) -> Result<Connection, Error> {
        let (files, owned) = (Arc::clone(&self.0), options.clone());
        let loading = tokio::task::spawn_blocking(move || (files.identities(&owned), files.trust(&owned)));
        let (identities, trust) = loading.await.map_err(|cause| connect_error(options, cause.into()))?;
        let mut dialer = Dialer { options, identities, trust: Arc::new(trust?), doing: "" };
        match timeout(options.timeout, dialer.dial_patiently()).await {
            Ok(session) => session.map(Connection::ssh),
            Err(_) => Err(Error::Timeout { address: options.address(), after: options.timeout, doing: dialer.doing }),
        }
    }
}

impl Files {
    fn identities(&self, options: &SshOptions) -> Vec<Identity> {
        let mut paths = options.key_files.clone();
        if paths.is_empty() {
            paths = in_ssh_folder(&["id_ed25519", "id_ecdsa", "id_rsa"]);
            paths.retain(|path| path.exists());
        }
        let passphrase = options.passphrase.as_ref();
        paths
            .iter()
            .map(|path| self.identities.get(path, passphrase.cloned(), || Identity::load(path, passphrase)))
            .collect()
    }

    fn trust(&self, options: &SshOptions) -> Result<Trust, HostKeyError> {
        let files = options.known_hosts_files.iter().chain(&options.global_known_hosts_files).map(|file| {
            let load = || known_hosts::read(file).map(Arc::from).map_err(|cause| cause.to_string());
            self.known_hosts.get(file, (), load).map_err(|cause| HostKeyError::Unreadable { file: file.clone(), cause })
        });
        Ok(Trust::new(options, &files.collect::<Result<Vec<_>, _>>()?))
    }
}

struct Dialer<'a> {
    options: &'a SshOptions,
    identities: Vec<Identity>,
    trust: Arc<Trust>,
    /// For the message, should time run out.
    doing: &'static str,
}

impl Dialer<'_> {
    async fn dial_patiently(&mut self) -> Result<Session, Error> {
        for pause in RETRY_PAUSES {
            match self.dial().await {
                Err(Error::Dropped { .. }) => sleep(pause).await,
                other => return other,
            }
        }
        self.dial().await
    }

    async fn dial(&mut self) -> Result<Session, Error> {
        let options = self.options;
        self.doing = "resolving its name";
        let addresses = resolve(options).await?;
        self.doing = "connecting";
        let stream = open(&addresses, options.timeout).await.map_err(|cause| connect_error(options, cause))?;
        let hang_up = HangUp::on_drop(&stream).map_err(|cause| connect_error(options, cause))?;

        self.doing = "waiting for its SSH greeting and key";
        let config = Config {
            preferred: self.trust.preferred(),
            keepalive_interval: options.keepalive,
            keepalive_max: options.keepalive_count,
            ..Config::default()
        };
        let standing = Arc::new(OnceLock::new());
        let client = Client { trust: Arc::clone(&self.trust), standing: Arc::clone(&standing) };
        let handshake = client::connect_stream(Arc::new(config), stream, client);
        let mut handle = handshake.await.map_err(|fault| fault.explain(options))?;

        self.doing = "logging in";
        let standing = standing.get().copied().unwrap_or(Standing::Suspect);
        Login::new(&mut handle, options).run(&self.identities, standing).await?;
        hang_up.disarm();
        Ok(Session::new(handle, options.timeout))
    }
}

async fn resolve(options: &SshOptions) -> Result<Vec<SocketAddr>, Error> {
    let failed = |cause| Error::Resolve { host: options.host.clone(), cause };
    let found = lookup_host((options.bare_host(), options.port)).await.map_err(failed)?;
    let wanted = found.filter(|address| match options.address_family {
        AddressFamily::Any => true,
        AddressFamily::V4 => address.is_ipv4(),
        AddressFamily::V6 => address.is_ipv6(),
    });
    Some(wanted.collect::<Vec<_>>())
        .filter(|addresses| !addresses.is_empty())
        .ok_or_else(|| failed(io::Error::other("it has no address of the AddressFamily asked for")))
}

/// Each address but the last gets a share of the time, so that a dead one leaves some for the others.
async fn open(addresses: &[SocketAddr], patience: Duration) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let share = patience / u32::try_from(addresses.len()).unwrap_or(u32::MAX);
    let stream = 'found: {
        for address in others {
            if let Ok(Ok(stream)) = timeout(share, TcpStream::connect(address)).await {
                break 'found stream;
            }
        }
        TcpStream::connect(last).await?
    };
    // Otherwise each small request waits 40 ms for an acknowledgement.
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn connect_error(options: &SshOptions, cause: io::Error) -> Error {
    let address = options.address();
    match cause.kind() {
        io::ErrorKind::ConnectionRefused => Error::Refused { address },
        _ => Error::Connect { address, cause },
    }
}

/// russh gives the socket to a task of its own, which would go on waiting for a silent host after we gave up.
struct HangUp(Option<std::net::TcpStream>);

impl HangUp {
    fn on_drop(stream: &TcpStream) -> io::Result<Self> {
        Ok(Self(Some(stream.as_fd().try_clone_to_owned()?.into())))
    }

    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for HangUp {
    fn drop(&mut self) {
        if let Some(socket) = &self.0 {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// Answers russh's questions about the server.
pub(super) struct Client {
    trust: Arc<Trust>,
    standing: Arc<OnceLock<Standing>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    HostKey(#[from] HostKeyError),
    #[error(transparent)]
    Ssh(#[from] russh::Error),
}

impl Fault {
    fn explain(self, options: &SshOptions) -> Error {
        let address = options.address();
        match self {
            Self::HostKey(error) => error.into(),
            Self::Ssh(russh::Error::Disconnect | russh::Error::HUP | russh::Error::IO(_)) => Error::Dropped { address },
            Self::Ssh(cause) => Error::Handshake { address, cause: printable(cause.to_string().as_bytes()) },
        }
    }
}

impl client::Handler for Client {
    type Error = Fault;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Fault> {
        let standing = self.trust.judge(offered)?;
        self.standing.get_or_init(|| standing);
        Ok(true)
    }
}

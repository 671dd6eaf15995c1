//! Opens a socket to one server, encrypts it as `sslmode` says, and logs in.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_tls::rustls::pki_types::{ServerName, UnixTime};
use brine_tls::{Identity, Trust};
use bytes::BytesMut;
use postgres_protocol::message::frontend;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::authentication::Authentication;
use super::connection::{Connection, Stream};
use super::failure::Failure;
use crate::postgres::address::security::{SslMode, Wish};
use crate::postgres::address::{Address, Server};

/// The server gives this SQLSTATE when no line of `pg_hba.conf` admits the connection.
const NOT_ADMITTED: &str = "28000";

#[derive(Clone)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub struct Login<'a> {
    pub address: &'a Address,
    pub server: &'a Server,
    pub endpoint: Endpoint,
    pub has_logged_in: bool,
}

impl Login<'_> {
    pub async fn run(&self) -> Result<Connection, Failure> {
        let peer = match &self.endpoint {
            Endpoint::Tcp(peer) => *peer,
            Endpoint::Unix(path) => return self.by_socket(path).await,
        };
        let security = &self.address.security;
        let mode = match security.mode {
            Some(mode) => mode,
            None if !peer.ip().to_canonical().is_loopback() => return self.verified(peer).await,
            None if security.starts_with_tls => SslMode::Require,
            None => SslMode::Prefer,
        };
        match mode {
            SslMode::Disable => self.plain(peer).await,
            SslMode::Allow => match self.plain(peer).await {
                Err(first) if first.has_code(NOT_ADMITTED) => self.encrypted(peer, None).await?.ok_or(first),
                outcome => outcome,
            },
            SslMode::Prefer => self.preferring_tls(peer).await,
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => {
                let lacks_tls = || Failure::Client("it does not offer TLS, which sslmode demands".into());
                self.encrypted(peer, security.trust(mode)).await?.ok_or_else(lacks_tls)
            }
        }
    }

    async fn plain(&self, peer: SocketAddr) -> Result<Connection, Failure> {
        self.authenticate(Box::new(self.dial(peer).await?), None, None).await
    }

    /// Returns `None` if the server does not offer TLS.
    async fn encrypted(&self, peer: SocketAddr, trust: Option<Trust>) -> Result<Option<Connection>, Failure> {
        match self.start_tls(peer, trust).await? {
            Ok(stream) => self.authenticate_over_tls(stream, None).await.map(Some),
            Err(_) => Ok(None),
        }
    }

    async fn preferring_tls(&self, peer: SocketAddr) -> Result<Connection, Failure> {
        let outcome = match self.start_tls(peer, None).await {
            Ok(Ok(stream)) => self.authenticate_over_tls(stream, None).await,
            Ok(Err(socket)) => return self.authenticate(Box::new(socket), None, None).await,
            Err(failure) => Err(failure),
        };
        match outcome {
            Err(first) if first.has_code(NOT_ADMITTED) || matches!(first, Failure::Tls(_)) => {
                self.plain(peer).await.map_err(|second| if second.has_code(NOT_ADMITTED) { first } else { second })
            }
            outcome => outcome,
        }
    }

    /// Logs in to a server on another machine, for which no `sslmode` was given. Whoever poses as the store can run
    /// jobs, so the server has to prove who it is. If the user has a root certificate, only that counts. Otherwise a
    /// certificate that the machine trusts will do, and so will SCRAM that is bound to the TLS connection.
    async fn verified(&self, peer: SocketAddr) -> Result<Connection, Failure> {
        let security = &self.address.security;
        let trust = security.trust(SslMode::VerifyFull);
        let (at_once, afterwards) = if security.authorities.is_some() { (trust, None) } else { (None, trust) };
        let Ok(stream) = self.start_tls(peer, at_once).await? else {
            let advice = "turn ssl on in the server, or add sslmode=disable if the network is safe";
            return Err(Failure::Client(format!("it does not offer TLS, so it cannot be verified; {advice}")));
        };
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let doubt = afterwards.and_then(|trust| trust.verify(chain, &self.server.host, UnixTime::now()).err());
        let advice = "name its authority in sslrootcert, or add sslmode=require to leave it unverified";
        let demand = doubt.map(|doubt| format!("{doubt}, and its login is not SCRAM with channel binding; {advice}"));
        self.authenticate_over_tls(stream, demand).await
    }

    async fn by_socket(&self, path: &Path) -> Result<Connection, Failure> {
        let socket = UnixStream::connect(path).await?;
        if let Some(wanted) = &self.address.security.required_peer {
            let owner = socket.peer_cred()?.uid().to_string();
            let found = tokio::process::Command::new("id").args(["-u", "--", wanted]).output().await?;
            if found.stdout.trim_ascii() != owner.as_bytes() {
                return Err(Failure::Client(format!("it runs as uid {owner}, and requirepeer names '{wanted}'")));
            }
        }
        self.authenticate(Box::new(socket), None, None).await
    }

    async fn dial(&self, peer: SocketAddr) -> Result<TcpStream, Failure> {
        let socket = TcpStream::connect(peer).await?;
        socket.set_nodelay(true)?;
        if let Some(keepalive) = &self.address.keepalive {
            SockRef::from(&socket).set_tcp_keepalive(keepalive)?;
        }
        SockRef::from(&socket).set_tcp_user_timeout(Some(self.address.tcp_user_timeout))?;
        Ok(socket)
    }

    /// Returns the plain socket if the server does not offer TLS.
    async fn start_tls(
        &self,
        peer: SocketAddr,
        trust: Option<Trust>,
    ) -> Result<Result<TlsStream<TcpStream>, TcpStream>, Failure> {
        let (security, mut socket) = (&self.address.security, self.dial(peer).await?);
        if !security.starts_with_tls {
            let mut request = BytesMut::new();
            frontend::ssl_request(&mut request);
            socket.write_all(&request).await?;
            // Only one byte is read, so that nothing which was sent in the clear can pass for encrypted.
            match socket.read_u8().await? {
                b'S' => {}
                b'N' => return Ok(Err(socket)),
                b'E' => return Err(Failure::Network(std::io::Error::other("it cannot take a connection now"))),
                _ => return Err(Failure::unexpected()),
            }
        }
        let unusable = |error: brine_error::Error| Failure::Client(error.to_string());
        let identity = security.identity.as_ref().map(|(certificate, key)| Identity::load(certificate, None, key));
        let identity = identity.transpose().map_err(unusable)?;
        let mut config = brine_tls::client_config(trust, identity, &security.versions).map_err(unusable)?;
        config.enable_sni = security.sends_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let name = ServerName::try_from(self.server.host.clone()).unwrap_or_else(|_| peer.ip().into());
        Ok(Ok(TlsConnector::from(Arc::new(config)).connect(name, socket).await?))
    }

    async fn authenticate_over_tls(
        &self,
        stream: TlsStream<TcpStream>,
        binding_demand: Option<String>,
    ) -> Result<Connection, Failure> {
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let binding = certificate.and_then(brine_tls::channel_binding);
        self.authenticate(Box::new(stream), binding, binding_demand).await
    }

    async fn authenticate(
        &self,
        stream: Box<dyn Stream>,
        binding: Option<Vec<u8>>,
        binding_demand: Option<String>,
    ) -> Result<Connection, Failure> {
        let Self { address, server, has_logged_in, .. } = *self;
        let wish = address.security.channel_binding;
        let asked = (wish == Wish::Require).then(|| "its login is not SCRAM with channel binding".to_owned());
        let (binding, binding_demand) = (binding.filter(|_| wish != Wish::Disable), asked.or(binding_demand));
        let mut connection = Connection::new(stream);
        Authentication { address, server, binding, binding_demand, has_logged_in }.run(&mut connection).await?;
        Ok(connection)
    }
}

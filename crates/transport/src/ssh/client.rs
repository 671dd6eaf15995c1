//! Our answers to what a server shows and asks.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use russh::Channel;
use russh::client::{self, ChannelOpenHandle, DisconnectReason, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpStream, UnixStream};

use super::option_values::RemoteForward;
use super::options::SshOptions;
use super::trust::{Trust, TrustLevel};
use crate::{HostKeyError, last_lines};

/// Holds what the server has shown and said, for the login to act on.
#[derive(Default)]
pub(super) struct Heard {
    trust_level: OnceLock<TrustLevel>,
    notice: Mutex<String>,
    goodbye: OnceLock<String>,
}

impl Heard {
    pub fn is_trusted(&self) -> bool {
        self.trust_level.get() == Some(&TrustLevel::Trusted)
    }

    pub fn note(&self, notice: &str) {
        if !notice.trim().is_empty() {
            *self.notice.lock() = last_lines(notice.as_bytes()).replace('\n', " ");
        }
    }

    /// Returns the last banner, which is where sshd puts PAM's reason for turning a user away.
    pub fn notice(&self) -> String {
        self.notice.lock().clone()
    }

    /// Returns the server's reason for disconnecting, if it gave one.
    pub fn goodbye(&self) -> Option<String> {
        self.goodbye.get().cloned()
    }
}

pub(super) struct Client {
    trust: Arc<Trust>,
    heard: Arc<Heard>,
    forwarded_agent: Option<PathBuf>,
    forwards: Vec<RemoteForward>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    HostKey(#[from] HostKeyError),
    #[error(transparent)]
    Ssh(#[from] russh::Error),
}

impl Client {
    pub fn new(options: &SshOptions, trust: Arc<Trust>, heard: Arc<Heard>) -> Self {
        let forwarded_agent = options.agent.clone().filter(|_| options.forward_agent);
        Self { trust, heard, forwarded_agent, forwards: options.remote_forwards.clone() }
    }

    fn is_trusted(&self) -> bool {
        self.heard.is_trusted()
    }
}

/// Dropping a `reply` refuses the channel.
impl client::Handler for Client {
    type Error = Fault;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Fault> {
        let trust_level = self.trust.judge(offered)?;
        self.heard.trust_level.get_or_init(|| trust_level);
        Ok(true)
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Fault> {
        self.heard.note(banner);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Fault>) -> Result<(), Fault> {
        match reason {
            DisconnectReason::ReceivedDisconnect(goodbye) => {
                self.heard.goodbye.get_or_init(|| last_lines(goodbye.message.as_bytes()));
                Ok(())
            }
            DisconnectReason::Error(fault) => Err(fault),
        }
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Fault> {
        let Some(socket) = self.forwarded_agent.clone().filter(|_| self.is_trusted()) else { return Ok(()) };
        tokio::spawn(async move {
            let mut agent = UnixStream::connect(socket).await?;
            reply.accept().await;
            copy_bidirectional(&mut channel.into_stream(), &mut agent).await
        });
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _address: &str,
        port: u32,
        _origin: &str,
        _origin_port: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Fault> {
        let asked_for = self.forwards.iter().find(|forward| u32::from(forward.listen_port) == port);
        let Some(RemoteForward { host, port, .. }) = asked_for.filter(|_| self.is_trusted()).cloned() else {
            return Ok(());
        };
        tokio::spawn(async move {
            let connected = TcpStream::connect((host.as_str(), port)).await;
            let mut target =
                connected.inspect_err(|cause| tracing::warn!("cannot forward to {host} port {port}: {cause}"))?;
            target.set_nodelay(true)?;
            reply.accept().await;
            copy_bidirectional(&mut channel.into_stream(), &mut target).await
        });
        Ok(())
    }
}

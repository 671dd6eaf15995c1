//! From settled options to a logged-in session.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::Error::{Disconnect, HUP, IO, RecvError, SendError};
use russh::client::{self, Config, Handle};
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault};
use super::identity::Identity;
use super::login::Login;
use super::options::{Proxy, SshOptions};
use super::route::{self, Lease, Route};
use super::session::Session;
use super::trust::{Trust, TrustLevel};
use crate::{Error, printable};

/// A busy sshd drops new connections (`MaxStartups`). These are the mean pauses before trying again, in milliseconds.
const RETRY_PAUSES: [u64; 8] = [50, 100, 200, 400, 600, 900, 1300, 2000];

pub(super) struct Dialer<'a> {
    options: &'a SshOptions,
    identities: &'a [Identity],
    trust: Arc<Trust>,
    jump: Option<&'a Session>,
    /// For the message, should time run out.
    doing: &'static str,
}

impl<'a> Dialer<'a> {
    pub fn new(
        options: &'a SshOptions,
        identities: &'a [Identity],
        trust: Arc<Trust>,
        jump: Option<&'a Session>,
    ) -> Self {
        Self { options, identities, trust, jump, doing: "connecting" }
    }

    pub async fn dial(mut self) -> Result<Session, Error> {
        let after = self.options.timeout;
        let outcome = timeout(after, self.dial_patiently()).await;
        outcome.map_err(|_| Error::Timeout { address: self.options.address(), after, doing: self.doing })?
    }

    async fn dial_patiently(&mut self) -> Result<Session, Error> {
        for mean in RETRY_PAUSES {
            match self.dial_once().await {
                // At random, or those who were dropped together would come back together.
                Err(Error::Dropped { .. }) => {
                    self.doing = "trying again, because it keeps closing the connection (see MaxStartups)";
                    sleep(Duration::from_millis(mean / 2 + getrandom::u64().unwrap_or_default() % mean)).await;
                }
                other => return other,
            }
        }
        self.dial_once().await
    }

    async fn dial_once(&mut self) -> Result<Session, Error> {
        let options = self.options;
        let (route, lease) = self.open_route().await?;

        self.doing = "waiting for its SSH greeting and key";
        let config = Config {
            preferred: self.trust.preferred(options.algorithms.preferred()),
            keepalive_interval: options.keepalive,
            keepalive_max: options.keepalive_count,
            ..Config::default()
        };
        let trust_level = Arc::new(OnceLock::new());
        let client = Client::new(options, Arc::clone(&self.trust), Arc::clone(&trust_level));
        let mut handle = match client::connect_stream(Arc::new(config), route, client).await {
            Ok(handle) => handle,
            Err(fault) => return Err(self.explain(fault, lease).await),
        };

        self.doing = "logging in";
        let trust_level = trust_level.get().copied().unwrap_or(TrustLevel::Suspect);
        Login::new(&mut handle, options).run(self.identities, trust_level).await?;
        self.doing = "forwarding ports";
        self.forward_ports(&handle).await?;
        lease.keep();
        Ok(Session::new(handle, options))
    }

    async fn open_route(&mut self) -> Result<(Route, Lease), Error> {
        let options = self.options;
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::ConnectionRefused => Error::Refused { address: options.address() },
            _ => Error::Connect { address: options.address(), cause },
        };
        if let Some(jump) = self.jump {
            self.doing = "connecting from the jump host";
            return jump.tunnel(options.bare_host(), options.port).await.map(Route::over).map_err(failed);
        }
        if let Some(Proxy::Command(command)) = &options.proxy {
            return Route::through_command(&options.command_line(command)?).map_err(failed);
        }
        self.doing = "resolving its name";
        let addresses = route::resolve(options).await?;
        self.doing = "connecting";
        route::open(&addresses, options.timeout).await.map(Route::over_tcp).map_err(failed)
    }

    async fn forward_ports(&self, handle: &Handle<Client>) -> Result<(), Error> {
        for forward in &self.options.remote_forwards {
            if handle.tcpip_forward(&forward.listen_address, forward.listen_port.into()).await.is_err() {
                let error = Error::Forward { address: self.options.address(), port: forward.listen_port };
                if self.options.forwards_must_work {
                    return Err(error);
                }
                tracing::warn!("{error}");
            }
        }
        Ok(())
    }

    async fn explain(&self, fault: Fault, lease: Lease) -> Error {
        let address = self.options.address();
        match fault {
            Fault::HostKey(error) => error.into(),
            Fault::Ssh(Disconnect | HUP | IO(_) | SendError | RecvError) => {
                match lease.proxy_said().await.filter(|said| !said.is_empty()) {
                    Some(said) => Error::ProxyCommand { address, said },
                    None => Error::Dropped { address },
                }
            }
            Fault::Ssh(cause) => Error::Handshake { address, cause: printable(cause.to_string().as_bytes()) },
        }
    }
}

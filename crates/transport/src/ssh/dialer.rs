//! From settled options to a logged-in session.

use std::io;
use std::sync::Arc;

use russh::Error::{Disconnect, HUP, IO, RecvError, SendError};
use russh::Limits;
use russh::client::{self, Config, GexParams, Handle};
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault, Heard};
use super::identity::Identity;
use super::login::{KEYS_BEFORE_PASSWORD, Login};
use super::options::{Proxy, SshOptions};
use super::retry::{Retries, is_refusal_by_ssh};
use super::route::{self, Lease, Route};
use super::session::Session;
use super::trust::Trust;
use crate::{Error, printable};

pub(super) struct Dialer<'a> {
    options: &'a SshOptions,
    identities: &'a [Identity],
    trust: Arc<Trust>,
    jump: Option<&'a Session>,
    /// For the message, should time run out.
    doing: &'static str,
    keys_before_password: usize,
}

impl<'a> Dialer<'a> {
    pub fn new(
        options: &'a SshOptions,
        identities: &'a [Identity],
        trust: Arc<Trust>,
        jump: Option<&'a Session>,
    ) -> Self {
        Self { options, identities, trust, jump, doing: "connecting", keys_before_password: KEYS_BEFORE_PASSWORD }
    }

    pub async fn dial(mut self) -> Result<Session, Error> {
        let after = self.options.timeout;
        let outcome = timeout(after, self.dial_patiently()).await;
        outcome.map_err(|_| Error::Timeout { address: self.options.address(), after, doing: self.doing })?
    }

    async fn dial_patiently(&mut self) -> Result<Session, Error> {
        let mut retries = Retries::new(self.options);
        loop {
            let keys_before_password = self.keys_before_password;
            let error = match self.dial_once().await {
                Ok(session) => return Ok(session),
                Err(_) if self.keys_before_password < keys_before_password => continue,
                Err(error) => error,
            };
            if matches!(error, Error::Dropped { .. }) {
                self.doing = "trying again, because it keeps closing the connection (see MaxStartups)";
            }
            sleep(retries.pause_after(&error).ok_or(error)?).await;
        }
    }

    async fn dial_once(&mut self) -> Result<Session, Error> {
        let options = self.options;
        let (route, lease) = self.open_route().await?;

        self.doing = "waiting for its SSH greeting and key";
        let heard = Arc::new(Heard::default());
        let client = Client::new(options, Arc::clone(&self.trust), Arc::clone(&heard));
        let route = route.stalling_at_most(options.silence_limit());
        let mut handle = match client::connect_stream(Arc::new(self.config()), route, client).await {
            Ok(handle) => handle,
            Err(fault) => return Err(self.explain(fault, lease).await),
        };

        self.doing = "logging in";
        let mut login = Login::new(&mut handle, options, self.identities, &heard);
        if let Err(error) = login.run(self.keys_before_password).await {
            if login.keys_crowded_out_password() {
                self.keys_before_password = 0;
            }
            return Err(error);
        }
        drop(login);
        self.doing = "forwarding ports";
        self.forward_ports(&handle).await?;
        lease.keep();
        Ok(Session::new(handle, options, heard.is_trusted()))
    }

    fn config(&self) -> Config {
        let (options, usual) = (self.options, Limits::default());
        let bytes = options.rekey_limit.bytes.unwrap_or(usize::MAX).min(usual.rekey_write_limit);
        Config {
            preferred: self.trust.preferred(options.algorithms.preferred()),
            keepalive_interval: options.keepalive,
            // To russh, zero means never to give up.
            keepalive_max: options.keepalive_count.max(1),
            limits: Limits::new(bytes, bytes, options.rekey_limit.time.unwrap_or(usual.rekey_time_limit)),
            // These are OpenSSH's bounds.
            gex: GexParams::new(2048, 8192, 8192).unwrap_or_default(),
            ..Config::default()
        }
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
                    Some(said) => Error::ProxyCommand { address, is_refusal: is_refusal_by_ssh(&said), said },
                    None => Error::Dropped { address },
                }
            }
            Fault::Ssh(cause) => Error::Handshake { address, cause: printable(cause.to_string().as_bytes()) },
        }
    }
}

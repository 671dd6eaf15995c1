//! Takes connections, within their limits.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use brine_functions::Fault;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::body::PATIENCE;
use super::place::{Place, Places};
use super::routes::Routes;
use crate::http_settings::HttpSettings;
use crate::setup::Setups;

/// A peer that takes none of what is written to it for this long is dropped.
const STALL_MILLISECONDS: u32 = 60_000;
const LONGEST_HEAD: usize = 64 << 10;
/// Connections beyond the limit that are told so. Any more are closed without a word.
const REFUSALS_AT_ONCE: usize = 128;
const REFUSAL_PATIENCE: Duration = Duration::from_secs(5);

pub async fn bind(settings: &HttpSettings) -> Result<TcpListener, Fault> {
    let (host, port) = (settings.host.as_str(), settings.port);
    let failed = |cause| Fault::new(format!("cannot listen on {host}:{port}: {cause}"));
    let listener = TcpListener::bind((host, port)).await.map_err(failed)?;
    let scheme = if settings.tls.is_some() { "https" } else { "http" };
    tracing::info!("serving on {scheme}://{}", listener.local_addr().map_err(failed)?);
    Ok(listener)
}

pub struct Acceptor {
    pub setups: Setups,
    pub routes: Arc<Routes>,
    pub places: Places,
    pub work: TaskTracker,
    pub stopping: CancellationToken,
}

impl Acceptor {
    pub async fn run(self, listener: TcpListener) {
        let refusals = Arc::new(Semaphore::new(REFUSALS_AT_ONCE));
        while let Some(accepted) = self.stopping.run_until_cancelled(listener.accept()).await {
            let Ok((stream, peer)) = accepted.inspect_err(|cause| tracing::warn!("cannot take a connection: {cause}"))
            else {
                // Most likely there is no descriptor left, which takes time to mend.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let setup = self.setups.borrow().clone();
            let Some(settings) = &setup.http else { continue };
            let connection = Connection {
                routes: self.routes.clone(),
                stopping: self.stopping.clone(),
                tls: settings.tls.clone(),
                address: peer.ip().to_canonical(),
                place: self.places.take(settings.max_connections),
            };
            if connection.place.is_some() {
                self.work.spawn(connection.open(stream));
            } else if let Ok(refusal) = refusals.clone().try_acquire_owned() {
                tokio::spawn(async move { (timeout(REFUSAL_PATIENCE, connection.open(stream)).await, drop(refusal)) });
            }
        }
    }
}

#[derive(Clone)]
struct Connection {
    routes: Arc<Routes>,
    stopping: CancellationToken,
    tls: Option<TlsAcceptor>,
    address: IpAddr,
    /// Without a place, each request is refused.
    place: Option<Place>,
}

impl Connection {
    async fn open(self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, STALL_MILLISECONDS);
        let Some(tls) = self.tls.clone() else {
            return self.converse(stream).await;
        };
        let handshake = self.stopping.run_until_cancelled(timeout(PATIENCE, tls.accept(stream))).await;
        match handshake {
            Some(Ok(Ok(stream))) => self.converse(stream).await,
            Some(Ok(Err(cause))) => tracing::debug!("{}: no TLS: {cause}", self.address),
            Some(Err(_)) | None => {}
        }
    }

    async fn converse(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let (stopping, is_admitted) = (self.stopping.clone(), self.place.is_some());
        let service = service_fn(move |request| {
            let Self { routes, address, place, .. } = self.clone();
            async move { Ok::<_, Infallible>(routes.answer(address, place, request).await) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LONGEST_HEAD).keep_alive(is_admitted);
        let mut conversation = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
        if stopping.run_until_cancelled(conversation.as_mut()).await.is_none() {
            conversation.as_mut().graceful_shutdown();
            let _ = conversation.await;
        }
    }
}

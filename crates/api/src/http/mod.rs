//! Salt's REST protocol. This file takes connections, within their limits; [`routes`] has what is asked on them.

mod body;
mod calls;
mod hook;
mod jobs;
mod reply;
mod routes;
mod session;
mod settings;
mod status;
mod stream;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use brine_functions::Fault;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

pub use self::settings::HttpSettings;
use crate::daemon::Daemon;

/// For a TLS handshake, for a request's head and for its body; also how long an idle connection is kept.
const PATIENCE: Duration = Duration::from_secs(30);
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

pub async fn serve(daemon: Arc<Daemon>, listener: TcpListener) {
    let (router, refusals) = (routes::router(), Arc::new(Semaphore::new(REFUSALS_AT_ONCE)));
    while let Some(accepted) = daemon.stopping.run_until_cancelled(listener.accept()).await {
        let Ok((stream, peer)) = accepted.inspect_err(|cause| tracing::warn!("cannot take a connection: {cause}"))
        else {
            // Most likely there is no descriptor left, which takes time to mend.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let place = Place::take(&daemon);
        let refusal = if place.is_none() { refusals.clone().try_acquire_owned().ok() } else { None };
        let connection =
            Connection { daemon: daemon.clone(), router: router.clone(), address: peer.ip().to_canonical(), place };
        match refusal {
            Some(refusal) => {
                drop(tokio::spawn(
                    async move { (timeout(REFUSAL_PATIENCE, connection.open(stream)).await, drop(refusal)) },
                ))
            }
            None if connection.place.is_some() => drop(daemon.work.spawn(connection.open(stream))),
            None => {}
        }
    }
}

/// One of `max_connections`. A WebSocket keeps it after HTTP is done with the connection.
#[derive(Clone)]
struct Place {
    _counted: Arc<Counted>,
}

struct Counted(Arc<Daemon>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Place {
    fn take(daemon: &Arc<Daemon>) -> Option<Self> {
        let limit = daemon.setup().http.as_ref()?.max_connections;
        let (before, counted) = (daemon.connections.fetch_add(1, Ordering::Relaxed), Counted(daemon.clone()));
        (before < limit).then(|| Self { _counted: counted.into() })
    }
}

#[derive(Clone)]
struct Connection {
    daemon: Arc<Daemon>,
    router: Router,
    address: IpAddr,
    /// Without one, each request is refused.
    place: Option<Place>,
}

impl Connection {
    async fn open(self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, STALL_MILLISECONDS);
        let Some(tls) = self.daemon.setup().http.as_ref().and_then(|http| http.tls.clone()) else {
            return self.converse(stream).await;
        };
        let handshake = self.daemon.stopping.run_until_cancelled(timeout(PATIENCE, tls.accept(stream))).await;
        match handshake {
            Some(Ok(Ok(stream))) => self.converse(stream).await,
            Some(Ok(Err(cause))) => tracing::debug!("{}: no TLS: {cause}", self.address),
            Some(Err(_)) | None => {}
        }
    }

    async fn converse(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let (stopping, is_admitted) = (self.daemon.stopping.clone(), self.place.is_some());
        let service = service_fn(move |request| {
            let connection = self.clone();
            async move { Ok::<_, Infallible>(routes::answer(connection, request).await) }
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

//! The byte stream that an SSH session runs over: TCP, a command's pipes, or a jump host's channel.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::{TcpStream, lookup_host};
use tokio::process::Command;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Sleep, sleep, timeout};

use super::option_values::AddressFamily;
use super::options::SshOptions;
use crate::channel::STDERR_TAIL;
use crate::{Error, printable};

/// How long a ProxyCommand that has hung up may take to finish saying why.
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(1);
/// With room for many keys to be refused.
const WAITS_IN_A_LOGIN: u8 = 100;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// russh gives the stream to a task of its own, which would go on waiting for a silent host after we gave up.
/// So a route fails as soon as its [`Lease`] is dropped without being kept.
pub(super) struct Route {
    stream: Box<dyn Duplex>,
    verdict: Option<oneshot::Receiver<()>>,
    /// russh neither reads nor sends keepalives while it waits to write, so a write may wait only this long.
    stall_limit: Option<Duration>,
    stall: Option<Pin<Box<Sleep>>>,
    /// Dropped with the route, which ends the ProxyCommand.
    _in_use: Option<oneshot::Sender<()>>,
}

pub(super) struct Lease {
    keep: oneshot::Sender<()>,
    proxy_stderr: Option<JoinHandle<Vec<u8>>>,
}

impl Lease {
    pub fn keep(self) {
        let _ = self.keep.send(());
    }

    /// What the ProxyCommand, if there is one, said on stderr.
    pub async fn proxy_said(self) -> Option<String> {
        drop(self.keep);
        let said = self.proxy_stderr?.await;
        Some(printable(said.unwrap_or_default().trim_ascii()))
    }
}

/// sshd holds a small packet back until its last is acknowledged, up to the start of the first command. Linux would put
/// that off for 40 ms, which is as long as the rest of a login nearby.
struct QuickToAcknowledge {
    half: OwnedReadHalf,
    waits_left: u8,
}

impl AsyncRead for QuickToAcknowledge {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.half).poll_read(cx, buf);
        if read.is_pending() && self.waits_left > 0 {
            self.waits_left -= 1;
            // The kernel forgets this setting as it sees fit.
            let _ = self.half.as_ref().set_quickack(true);
        }
        read
    }
}

impl Route {
    pub fn over_tcp(stream: TcpStream) -> (Self, Lease) {
        let (half, writing) = stream.into_split();
        Self::over(tokio::io::join(QuickToAcknowledge { half, waits_left: WAITS_IN_A_LOGIN }, writing))
    }

    pub fn over(stream: impl Duplex + 'static) -> (Self, Lease) {
        let (keep, verdict) = oneshot::channel();
        let (stream, verdict) = (Box::new(stream), Some(verdict));
        (Self { stream, verdict, stall_limit: None, stall: None, _in_use: None }, Lease { keep, proxy_stderr: None })
    }

    pub fn stalling_at_most(self, stall_limit: Option<Duration>) -> Self {
        Self { stall_limit, ..self }
    }

    /// Turns a write that has waited too long into an error, and closes the stream.
    fn watch<T>(&mut self, cx: &mut Context<'_>, write: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        let Some(limit) = self.stall_limit.filter(|_| write.is_pending()) else {
            self.stall = None;
            return write;
        };
        std::task::ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(limit))).as_mut().poll(cx));
        self.stream = Box::new(tokio::io::empty());
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    pub fn through_command(line: &str) -> io::Result<(Self, Lease)> {
        let mut command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(format!("exec {line}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Ctrl-C must leave the connection up, so that a job can be stopped over it.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (in_use, dropped) = oneshot::channel();
        let proxy_stderr = Some(tokio::spawn(async move {
            let mut said = Vec::new();
            let listen = async {
                while let Ok(1..) = stderr.read_buf(&mut said).await {
                    said.drain(..said.len().saturating_sub(STDERR_TAIL));
                }
                child.wait().await
            };
            let give_up = async {
                let _ = dropped.await;
                sleep(LAST_WORDS_PATIENCE).await;
            };
            tokio::select! {
                _ = listen => {}
                () = give_up => {}
            }
            said
        }));
        let (route, lease) = Self::over(tokio::io::join(stdout, stdin));
        Ok((Self { _in_use: Some(in_use), ..route }, Lease { proxy_stderr, ..lease }))
    }
}

pub(super) async fn resolve(options: &SshOptions) -> Result<Vec<SocketAddr>, Error> {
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
pub(super) async fn open(addresses: &[SocketAddr], patience: Duration) -> io::Result<TcpStream> {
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
    // As in OpenSSH, this ends a dead connection at last even if SSH's own keepalives are off.
    setsockopt(&stream, sockopt::KeepAlive, &true)?;
    Ok(stream)
}

impl AsyncRead for Route {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if let Some(Poll::Ready(verdict)) = self.verdict.as_mut().map(|verdict| Pin::new(verdict).poll(cx)) {
            self.verdict = None;
            if verdict.is_err() {
                self.stream = Box::new(tokio::io::empty());
            }
        }
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Route {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(cx, buf);
        self.watch(cx, write)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let write = Pin::new(&mut self.stream).poll_flush(cx);
        self.watch(cx, write)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let write = Pin::new(&mut self.stream).poll_shutdown(cx);
        self.watch(cx, write)
    }
}

//! Speaks to a connection-sharing `ssh` through its control socket, as OpenSSH's `PROTOCOL.mux` describes.

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use crate::channel::Terminal;

const VERSION: u32 = 4;
const HELLO: u32 = 1;
const NEW_SESSION: u32 = 0x1000_0002;
const FAILURE: u32 = 0x8000_0003;
const EXIT_MESSAGE: u32 = 0x8000_0004;
const SESSION_OPENED: u32 = 0x8000_0006;
const TTY_ALLOC_FAIL: u32 = 0x8000_0008;
const NO_ESCAPE_CHARACTER: u32 = u32::MAX;
const LONGEST_REPLY: u32 = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Hello,
    Opened,
    Refused,
    NoTerminal,
    Exited(u32),
    Other,
}

/// Carries at most one session, which ends if this is dropped.
pub(super) struct Control(UnixStream);

impl Control {
    /// Succeeds only while `ssh` serves its connection.
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let mut control = Self(UnixStream::connect(socket).await?);
        control.send(&[HELLO, VERSION].map(u32::to_be_bytes).concat()).await?;
        if control.reply().await? == Reply::Hello { Ok(control) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// Tells whether `ssh` is still there. It reads from the socket, so it is for a control without a session.
    pub fn is_open(&self) -> bool {
        self.0.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Asks for a session on `streams`, which are stdin, stdout and stderr. Since stdin is no terminal, `ssh` asks for
    /// a terminal with every mode off, which is a raw one. It forwards the agent only if its own options say so.
    pub async fn request_session(
        &mut self,
        command: &str,
        terminal: Terminal,
        environment: &[(String, String)],
        streams: [OwnedFd; 3],
    ) -> io::Result<()> {
        let (request_id, reserved, x11, agent, subsystem) = (0, 0, 0, 1, 0);
        let tty = u32::from(terminal == Terminal::Raw);
        let head = [NEW_SESSION, request_id, reserved, tty, x11, agent, subsystem, NO_ESCAPE_CHARACTER];
        let mut request = head.map(u32::to_be_bytes).concat();
        let variables = environment.iter().map(|(name, value)| format!("{name}={value}"));
        for text in ["dumb".to_owned(), command.to_owned()].into_iter().chain(variables) {
            request.extend(with_length(text.as_bytes())?);
        }
        self.send(&request).await?;
        for stream in streams {
            let descriptor = [stream.as_raw_fd()];
            let pass = || {
                let rights = [ControlMessage::ScmRights(&descriptor)];
                Ok(sendmsg::<()>(self.0.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::MSG_NOSIGNAL, None)?)
            };
            self.0.async_io(Interest::WRITABLE, pass).await?;
        }
        Ok(())
    }

    pub async fn reply(&mut self) -> io::Result<Reply> {
        let mut body = vec![0; self.0.read_u32().await?.min(LONGEST_REPLY) as usize];
        self.0.read_exact(&mut body).await?;
        let word = |index: usize| body.as_chunks().0.get(index).copied().map(u32::from_be_bytes);
        Ok(match (word(0), word(2)) {
            (Some(HELLO), _) => Reply::Hello,
            (Some(SESSION_OPENED), _) => Reply::Opened,
            (Some(FAILURE), _) => Reply::Refused,
            (Some(TTY_ALLOC_FAIL), _) => Reply::NoTerminal,
            (Some(EXIT_MESSAGE), Some(status)) => Reply::Exited(status),
            _ => Reply::Other,
        })
    }

    async fn send(&mut self, body: &[u8]) -> io::Result<()> {
        self.0.write_all(&with_length(body)?).await
    }
}

fn with_length(bytes: &[u8]) -> io::Result<Vec<u8>> {
    Ok([&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes(), bytes].concat())
}

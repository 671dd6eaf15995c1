//! Commands on a logged-in session.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{Handle, Msg};
use russh::{ChannelMsg, ChannelOpenFailure, ChannelReadHalf, ChannelStream, ChannelWriteHalf, Disconnect, Pty, Sig};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::timeout;

use super::client::Client;
use super::options::SshOptions;
use crate::channel::{Exit, FarEnd, NOT_STARTED, Process, Terminal};
use crate::{Error, printable};

const PACKET: usize = 32 << 10;
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);

const RAW_MODES: &[(Pty, u32)] = &[
    (Pty::ECHO, 0),
    (Pty::ECHONL, 0),
    (Pty::ICANON, 0),
    (Pty::ISIG, 0),
    (Pty::IEXTEN, 0),
    (Pty::ICRNL, 0),
    (Pty::INLCR, 0),
    (Pty::IGNCR, 0),
    (Pty::ISTRIP, 0),
    (Pty::IXON, 0),
    (Pty::IXOFF, 0),
    (Pty::OPOST, 0),
    (Pty::CS8, 1),
];

#[derive(Clone)]
pub(super) struct Session {
    handle: Arc<Handle<Client>>,
    is_trusted: bool,
    patience: Duration,
    forward_agent: bool,
    environment: Vec<(String, String)>,
}

impl Session {
    pub(super) fn new(handle: Handle<Client>, options: &SshOptions, is_trusted: bool) -> Self {
        Self {
            handle: Arc::new(handle),
            is_trusted,
            patience: options.timeout,
            forward_agent: options.forward_agent && options.agent.is_some() && is_trusted,
            environment: options.environment.clone(),
        }
    }

    pub fn is_open(&self) -> bool {
        !self.handle.is_closed()
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// A TCP connection that this host makes for us.
    pub(super) async fn tunnel(&self, host: &str, port: u16) -> io::Result<ChannelStream<Msg>> {
        match self.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 65535).await {
            Ok(channel) => Ok(channel.into_stream()),
            Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
                Err(io::Error::other("the jump host forbids it; check its AllowTcpForwarding and PermitOpen"))
            }
            Err(cause) => Err(io::Error::other(format!("the jump host cannot reach it ({cause})"))),
        }
    }

    /// Does not wait for the server to grant the requests: that would cost a round trip.
    pub async fn exec(&self, command: &str, terminal: Terminal, far_end: FarEnd) -> Result<(), Error> {
        let request = async {
            let channel = self.handle.channel_open_session().await?;
            if self.forward_agent {
                channel.agent_forward(false).await?;
            }
            for (name, value) in &self.environment {
                channel.set_env(false, name, value).await?;
            }
            if terminal == Terminal::Raw {
                channel.request_pty(true, "dumb", 200, 50, 0, 0, RAW_MODES).await?;
            }
            channel.exec(true, command).await?;
            Ok::<_, russh::Error>(channel.split())
        };
        let (mut incoming, outgoing) = match timeout(self.patience, request).await {
            Ok(Ok(halves)) => halves,
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => return Err(Error::NoSession),
            Ok(Err(_)) => return Err(Error::Lost),
            Err(_) => return Err(Error::Exec { cause: "the server did not open a channel in time".to_owned() }),
        };
        let keep_connected = Arc::clone(&self.handle);
        tokio::spawn(async move {
            let FarEnd { stdin, stdout, process } = far_end;
            let exit = tokio::select! {
                exit = receive(&mut incoming, stdout, terminal, &process) => exit,
                never = send(stdin, &outgoing) => match never {},
            };
            process.finish(exit);
            // Unread messages would block the whole session, and the request to close with it.
            drop(incoming);
            let _ = outgoing.close().await;
            drop(keep_connected);
        });
        Ok(())
    }

    pub async fn close(self) {
        let _ = timeout(GOODBYE_PATIENCE, self.handle.disconnect(Disconnect::ByApplication, "", "")).await;
    }
}

async fn send(mut stdin: DuplexStream, channel: &ChannelWriteHalf<Msg>) -> std::convert::Infallible {
    loop {
        let mut packet = Vec::with_capacity(PACKET);
        let Ok(1..) = stdin.read_buf(&mut packet).await else { break };
        if channel.data_bytes(packet).await.is_err() {
            break;
        }
    }
    drop(stdin);
    let _ = channel.eof().await;
    std::future::pending().await
}

/// Reads until the channel closes, because the exit status often comes after the end of the output.
async fn receive(
    channel: &mut ChannelReadHalf,
    mut stdout: DuplexStream,
    terminal: Terminal,
    process: &Process,
) -> Exit {
    let mut requests = ["a terminal", "to run the command"].into_iter().skip(usize::from(terminal == Terminal::None));
    let mut exit = Exit::Lost;
    while let Some(message) = channel.wait().await {
        match message {
            ChannelMsg::Data { data } => match stdout.write_all(&data).await {
                Ok(()) => {}
                // With the reader gone, closing the channel is what stops a command that prints for ever.
                Err(_) => break,
            },
            ChannelMsg::ExtendedData { data, .. } => process.push_stderr(&data),
            ChannelMsg::Eof => drop(stdout.shutdown().await),
            ChannelMsg::ExitStatus { exit_status } => exit = Exit::Code(exit_status),
            ChannelMsg::ExitSignal { signal_name, .. } => exit = Exit::Signal(name_of(signal_name)),
            ChannelMsg::Success => drop(requests.next()),
            ChannelMsg::Failure => {
                let request = requests.next().unwrap_or("a request");
                process.push_stderr(format!("the SSH server refused {request}\n").as_bytes());
                return NOT_STARTED;
            }
            ChannelMsg::Close => break,
            _ => {}
        }
    }
    exit
}

fn name_of(signal: Sig) -> String {
    match signal {
        Sig::Custom(name) => printable(name.as_bytes()),
        known => format!("{known:?}"),
    }
}

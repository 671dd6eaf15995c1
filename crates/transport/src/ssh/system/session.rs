//! Runs commands through a system `ssh` that has logged in.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, copy_buf};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::timeout;

use super::control::{Control, Reply};
use super::failure;
use super::process::Process;
use crate::channel::{Exit, FarEnd, NOT_STARTED, Terminal};
use crate::ssh::options::SshOptions;
use crate::{Error, last_lines};

const PIPE_CAPACITY: usize = 64 << 10;

/// `ssh` lasts as long as this, or as any command on it.
#[derive(Clone)]
pub(in crate::ssh) struct Session(Arc<Shared>);

struct Shared {
    process: Mutex<Option<Process>>,
    /// This control has no session, and closes when `ssh` ends.
    watch: Control,
    socket: PathBuf,
    address: String,
    is_trusted: bool,
    patience: Duration,
    environment: Vec<(String, String)>,
}

struct Pipes {
    input: Sender,
    output: Receiver,
    errors: Receiver,
}

impl Session {
    pub(super) fn new(process: Process, watch: Control, options: &SshOptions) -> Self {
        let log = process.log();
        let is_trusted = !failure::doubts_host_key(&log);
        if !is_trusted {
            tracing::warn!(
                "the host key of {} has changed. Someone may be intercepting the connection",
                options.address()
            );
        }
        log.lines().for_each(|line| tracing::info!("{}: ssh says: {line}", options.address()));
        Self(Arc::new(Shared {
            socket: process.socket(),
            process: Mutex::new(Some(process)),
            watch,
            address: options.address(),
            is_trusted,
            patience: options.timeout,
            environment: options.environment.clone(),
        }))
    }

    pub fn is_open(&self) -> bool {
        self.0.watch.is_open()
    }

    pub fn is_trusted(&self) -> bool {
        self.0.is_trusted
    }

    pub async fn exec(&self, command: &str, terminal: Terminal, far_end: FarEnd) -> Result<(), Error> {
        let no_pipe = |cause: io::Error| Error::Exec { cause: cause.to_string() };
        let pipe = || io::pipe().map_err(no_pipe);
        let ((stdin, input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
        let pipes = Pipes {
            input: Sender::from_owned_fd(input.into()).map_err(no_pipe)?,
            output: Receiver::from_owned_fd(output.into()).map_err(no_pipe)?,
            errors: Receiver::from_owned_fd(errors.into()).map_err(no_pipe)?,
        };
        let request = async {
            let mut control = Control::open(&self.0.socket).await?;
            let streams = [stdin.into(), stdout.into(), stderr.into()];
            control.request_session(command, terminal, &self.0.environment, streams).await?;
            Ok::<_, io::Error>((control.reply().await?, control))
        };
        match timeout(self.0.patience, request).await {
            Ok(Ok((Reply::Opened, control))) => {
                tokio::spawn(self.clone().serve(control, pipes, far_end));
                Ok(())
            }
            Ok(Ok((Reply::Refused, _))) if self.is_serving().await => Err(Error::NoSession),
            Ok(_) => Err(self.explain_loss()),
            Err(_) => Err(Error::Exec { cause: "the server did not open a channel in time".to_owned() }),
        }
    }

    async fn serve(self, mut control: Control, pipes: Pipes, far_end: FarEnd) {
        let (Pipes { mut input, output, mut errors }, FarEnd { stdin, mut stdout, process }) = (pipes, far_end);
        let feed =
            tokio::spawn(
                async move { copy_buf(&mut BufReader::with_capacity(PIPE_CAPACITY, stdin), &mut input).await },
            );
        let forward = async {
            // With the reader gone, closing the session is what stops a command that prints for ever.
            copy_buf(&mut BufReader::with_capacity(PIPE_CAPACITY, output), &mut stdout)
                .await
                .map_err(|_| Exit::Lost)?;
            let _ = stdout.shutdown().await;
            Ok(())
        };
        let collect = async {
            let mut chunk = vec![0; 8 << 10];
            while let Ok(length @ 1..) = errors.read(&mut chunk).await {
                process.push_stderr(&chunk[..length]);
            }
            Ok(())
        };
        let status = async {
            let mut status = None;
            while let Ok(reply) = control.reply().await {
                match reply {
                    Reply::Exited(code) => status = Some(code),
                    Reply::NoTerminal => {
                        process.push_stderr(b"the SSH server refused a terminal\n");
                        return Err(NOT_STARTED);
                    }
                    _ => {}
                }
            }
            Ok(status)
        };
        let exit = match tokio::try_join!(status, forward, collect) {
            Ok((Some(code), ..)) => Exit::Code(code),
            // `ssh` passes on no signal, but a session that ends without a status on a sound connection had one.
            Ok(_) if self.is_serving().await => Exit::Signal("(unnamed)".to_owned()),
            Ok(_) => {
                self.explain_loss();
                Exit::Lost
            }
            Err(exit) => exit,
        };
        feed.abort();
        process.finish(exit);
    }

    async fn is_serving(&self) -> bool {
        matches!(timeout(self.0.patience, Control::open(&self.0.socket)).await, Ok(Ok(_)))
    }

    /// `ssh` learns only after the login that the host will not listen on a port.
    fn explain_loss(&self) -> Error {
        let said = last_lines(self.0.process.lock().as_ref().map(Process::log).unwrap_or_default().as_bytes());
        tracing::info!("{}: ssh has ended, saying: {said}", self.0.address);
        let port = said.rsplit_once("Error: remote port forwarding failed for listen port ");
        match port.and_then(|(_, port)| port.trim().parse().ok()) {
            Some(port) => Error::Forward { address: self.0.address.clone(), port },
            None => Error::Lost,
        }
    }

    pub async fn close(self) {
        let process = self.0.process.lock().take();
        if let Some(process) = process {
            process.end().await;
        }
    }
}

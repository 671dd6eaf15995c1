//! The master's side of the talk with sudo and the shim, up to the runner's greeting.

use std::time::Duration;

use brine_transport::{Channel, ChannelReader, Connection, Exit, Process, printable};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::prompts::{SudoPassword, says_password_expired};
use crate::{Ending, Error, Launch, Link, shim, supplied, terminal};

/// Enough for the archive on a very slow link. A dead link is noticed sooner, by keepalive.
const DEPLOY_PATIENCE: Duration = Duration::from_secs(600);
const LINE_LIMIT: usize = 16 << 10;
/// The shim tries five folders; a host that asks for more is not running it.
const MOST_MESSAGES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Login,
    Deploying,
    Starting,
}

enum Heard {
    PasswordPrompt,
    PasswordExpired,
    /// A line of the shim's or the runner's, without its marker.
    Message(String),
    End,
}

pub(crate) struct Handshake<'a> {
    launch: &'a Launch,
    marker: String,
    channel: Channel,
    /// The part of a line that has arrived.
    line: Vec<u8>,
    phase: Phase,
    sudo_password: SudoPassword<'a>,
    deployed: bool,
    unusable_folders: Vec<String>,
}

impl<'a> Handshake<'a> {
    /// Runs `command`, and follows it until it says `MARKER ready`.
    pub async fn perform(
        connection: &Connection,
        launch: &'a Launch,
        marker: String,
        command: &str,
    ) -> Result<Self, Error> {
        let channel = connection.exec(command, launch.terminal()).await?;
        let mut handshake = Self {
            launch,
            marker,
            channel,
            line: Vec::new(),
            phase: Phase::Login,
            sudo_password: SudoPassword::new(launch, connection.is_trusted()),
            deployed: false,
            unusable_folders: Vec::new(),
        };
        for _ in 0..MOST_MESSAGES {
            let after = if handshake.phase == Phase::Deploying { DEPLOY_PATIENCE } else { launch.timeout };
            match timeout(after, handshake.step()).await {
                Ok(Ok(true)) => return Ok(handshake),
                Ok(Ok(false)) => {}
                Ok(Err(error)) => return Err(error),
                Err(_) => return Err(handshake.timed_out(after)),
            }
        }
        Err(Error::NoFolder(handshake.unusable_folders))
    }

    /// Answers one thing that the host says. True when that was the greeting.
    async fn step(&mut self) -> Result<bool, Error> {
        let message = match self.listen().await {
            Heard::Message(message) => message,
            Heard::PasswordPrompt => return self.give_password().await.map(|()| false),
            Heard::PasswordExpired => return Err(Error::PasswordExpired),
            Heard::End => return Err(self.explain_end().await),
        };
        match message.split_once(' ').unwrap_or((&message, "")) {
            ("ready", _) => return Ok(true),
            ("starting", _) => self.phase = Phase::Starting,
            ("absent", _) => {
                self.phase = Phase::Deploying;
                self.send(shim::deployment().as_bytes()).await;
            }
            ("send", system) => {
                let archive = supplied::choose(self.launch, system).await?;
                let bytes = archive.as_sent(self.launch.tty);
                self.deployed = true;
                self.send(format!("{} {}\n", archive.sha256, bytes.len()).as_bytes()).await;
                self.send(bytes).await;
            }
            ("unusable", folder) => self.unusable_folders.push(folder.to_owned()),
            ("homeless", _) => return Err(Error::NoFolder(std::mem::take(&mut self.unusable_folders))),
            ("lacks", tool) => return Err(Error::MissingTool(tool.to_owned())),
            _ => self.channel.process.push_stderr(format!("{message}\n").as_bytes()),
        }
        Ok(false)
    }

    /// What is said after the greeting by a script that goes on in lines.
    pub async fn next_message(&mut self) -> Option<String> {
        if let Heard::Message(message) = self.listen().await { Some(message) } else { None }
    }

    async fn listen(&mut self) -> Heard {
        let Channel { reader, process, .. } = &mut self.channel;
        let prompt = shim::sudo_prompt(&self.marker);
        let may_prompt = self.phase == Phase::Login && self.launch.sudo.is_some();
        // sudo prompts on stderr, which a terminal merges into stdout.
        tokio::select! {
            heard = scan(reader, &mut self.line, &self.marker, process) => heard,
            () = process.take_prompt(&prompt), if may_prompt => Heard::PasswordPrompt,
        }
    }

    async fn give_password(&mut self) -> Result<(), Error> {
        let answer = self.sudo_password.answer()?;
        self.send(answer.as_bytes()).await;
        Ok(())
    }

    /// A failed write means that the shim has ended, which the next read finds and explains.
    pub async fn send(&mut self, bytes: &[u8]) {
        let _ = self.channel.writer.write_all(bytes).await;
    }

    pub async fn ending(&mut self) -> Ending {
        Ending { exit: self.channel.process.exit().await, said: self.last_words() }
    }

    async fn explain_end(&mut self) -> Error {
        let ending = self.ending().await;
        match self.phase {
            _ if ending.exit == Exit::Lost => brine_transport::Error::Lost.into(),
            Phase::Starting => Error::NoGreeting(ending),
            Phase::Deploying => Error::Interrupted(ending),
            Phase::Login if says_password_expired(ending.said.as_bytes()) => Error::PasswordExpired,
            Phase::Login if self.launch.sudo.is_none() => Error::Shell(ending),
            Phase::Login if ending.said.contains("must have a tty") => Error::SudoNeedsTerminal,
            Phase::Login if ending.said.contains("password is required") => Error::SudoNeedsPassword,
            Phase::Login if self.sudo_password.was_given && ending.said.contains("incorrect password") => {
                Error::SudoWrongPassword
            }
            Phase::Login => Error::Sudo(ending),
        }
    }

    fn timed_out(&mut self, after: Duration) -> Error {
        let waiting_for = match self.phase {
            Phase::Login if self.launch.sudo.is_some() => "the login shell and sudo",
            Phase::Login => "the login shell",
            Phase::Deploying => "the deployment",
            Phase::Starting => "the runner's greeting",
        };
        Error::Timeout { waiting_for, after, said: self.last_words() }
    }

    fn last_words(&mut self) -> String {
        self.channel.process.push_stderr(&std::mem::take(&mut self.line));
        shim::elide(&self.channel.process.stderr_tail())
    }

    pub fn into_link(self) -> Link {
        let was_chosen = |folder: &str| self.launch.folder().is_some_and(|chosen| folder.contains(chosen));
        let was_tampered_with = |folder: &str| folder.contains(".brine-");
        let noteworthy = self.unusable_folders.iter().filter(|folder| was_chosen(folder) || was_tampered_with(folder));
        let warnings = noteworthy.map(|folder| format!("the thin cannot go in {folder}")).collect();
        let Channel { reader, writer, process } =
            if self.launch.tty { terminal::unwrap(self.channel, &self.marker) } else { self.channel };
        Link { reader, writer, process, deployed: self.deployed, warnings }
    }
}

/// Reads no further than the next message. All else is login noise, kept with stderr in case of failure. Cancel-safe.
async fn scan(reader: &mut ChannelReader, line: &mut Vec<u8>, marker: &str, process: &Process) -> Heard {
    let (prompt, prefix) = (shim::sudo_prompt(marker), format!("{marker} "));
    while let Ok(bytes @ [_, ..]) = reader.fill_buf().await {
        let piece = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(bytes);
        line.extend_from_slice(piece);
        let length = piece.len();
        reader.consume(length);
        if line.ends_with(prompt.as_bytes()) {
            line.clear();
            return Heard::PasswordPrompt;
        }
        if !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(LINE_LIMIT));
            continue;
        }
        let text = printable(&std::mem::take(line));
        match text.rsplit_once(&prefix) {
            // The marker is also in the command, which sudo quotes when it refuses.
            Some((_, message)) if !text.contains("/bin/sh -c") => return Heard::Message(message.trim_end().to_owned()),
            _ if says_password_expired(text.as_bytes()) => return Heard::PasswordExpired,
            _ => process.push_stderr(text.as_bytes()),
        }
    }
    Heard::End
}

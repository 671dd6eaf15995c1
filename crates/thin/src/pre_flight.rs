//! The user's pre-flight script, and the gate (`shim/gate.sh`) that holds the host lock meanwhile.

use brine_transport::{Channel, Connection, Exit, Output, Terminal, last_lines};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::handshake::Handshake;
use crate::launch::random_word;
use crate::{Ending, Error, Launch, raw_shell, shim};

/// Keeps its input in a new private file, and names that last.
const STAGE: &str =
    r#"f=$(mktemp 2>/dev/null || mktemp "$HOME/.brine.XXXXXXXXXX") && cat >"$f" && printf '\n%s\n' "$f""#;
const RUN: &str = r#"trap : HUP; trap 'rm -f "$1"' EXIT; /bin/sh "$@""#;
/// Room for a login's noise before the staged file's name.
const LONGEST_ANSWER: u64 = 1 << 20;

/// Who asks for the gate.
pub struct Applicant<'a> {
    /// Run the script even if the host has been contacted before.
    pub insists: bool,
    /// The line for the lock's file.
    pub note: &'a str,
    /// The key of the job from within which the master was started, whose lock is not waited for.
    pub parent: Option<&'a str>,
}

pub enum Admission {
    /// The host has been contacted before.
    Known,
    /// Another job has the host lock. This is its note.
    Waiting(String),
    Due,
}

pub struct Gate<'a> {
    connection: &'a Connection,
    launch: &'a Launch,
    talk: Handshake<'a>,
}

impl<'a> Gate<'a> {
    pub async fn approach(
        connection: &'a Connection,
        launch: &'a Launch,
        applicant: &Applicant<'_>,
    ) -> Result<Self, Error> {
        let marker = random_word()?;
        let command = shim::gate(launch, &marker, applicant)?;
        Ok(Self { connection, launch, talk: Handshake::perform(connection, launch, marker, &command).await? })
    }

    pub async fn admission(&mut self) -> Result<Admission, Error> {
        let Some(message) = self.talk.next_message().await else {
            return Err(Error::NoHostLock(self.talk.ending().await));
        };
        match message.split_once(' ').unwrap_or((&message, "")) {
            ("known", _) => Ok(Admission::Known),
            ("waiting", note) => Ok(Admission::Waiting(note.to_owned())),
            _ => Ok(Admission::Due),
        }
    }

    /// Runs `script` with `/bin/sh` as the login user, as Salt does. `variable` is a `NAME=value` for its environment.
    pub async fn run(mut self, script: &[u8], args: &[String], variable: &str) -> Result<(), Error> {
        let after = self.launch.timeout;
        let timed_out = |_| Error::Timeout { waiting_for: "the script to be copied", after, said: String::new() };
        let staged = timeout(after, self.stage(script)).await.map_err(timed_out)??;
        self.talk.send(format!("{staged}\n").as_bytes()).await;
        let words = ["env", variable, "/bin/sh", "-c", RUN, "brine", &staged];
        let command = shim::exec(words.into_iter().chain(args.iter().map(String::as_str)));
        let Output { stdout, stderr, exit } = raw_shell(self.connection, self.launch, &command).await?;
        let has_passed = exit == Exit::Code(0);
        self.talk.send(if has_passed { b"passed\n" } else { b"failed\n" }).await;
        // The job would otherwise find the lock still held.
        while self.talk.next_message().await.is_some() {}
        if has_passed {
            return Ok(());
        }
        Err(Error::PreFlight(Ending { exit, said: last_lines(&[stdout, stderr].concat()) }))
    }

    async fn stage(&self, script: &[u8]) -> Result<String, Error> {
        let command = shim::exec(["/bin/sh", "-c", STAGE]);
        let Channel { reader, mut writer, process } = self.connection.exec(&command, Terminal::None).await?;
        let (mut reader, mut answer) = (reader.take(LONGEST_ANSWER), Vec::new());
        // If either fails the command has ended, and its status tells how.
        let _ = tokio::join!(async move { writer.write_all(script).await }, reader.read_to_end(&mut answer));
        drop(reader);
        match (process.exit().await, String::from_utf8_lossy(&answer).lines().last()) {
            (Exit::Code(0), Some(path)) if path.starts_with('/') => Ok(path.to_owned()),
            (exit, _) => Err(Error::NotStaged(Ending { exit, said: process.stderr_tail() })),
        }
    }
}

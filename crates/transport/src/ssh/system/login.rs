//! Follows the system's `ssh` until it has logged in, or failed.

use std::io;
use std::time::Duration;

use tokio::io::{copy, sink};
use tokio::time::{Instant, sleep, timeout_at};

use super::askpass::{Askpass, Kind, Question};
use super::control::Control;
use super::failure;
use super::process::Process;
use super::session::Session;
use crate::ssh::host_key_question::HostKeyQuestion;
use crate::ssh::options::SshOptions;
use crate::ssh::retry::Retries;
use crate::{Error, HostKeyError};

/// A script in the place of `ssh` may keep stdout open, so the socket is also looked for this often.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// If an agent's keys use up the server's tries, the next login goes without them, and the one after it puts the
/// password first.
const NARROWER: [&[&str]; 3] = [
    &[],
    &["IdentitiesOnly=yes"],
    &["IdentitiesOnly=yes", "PreferredAuthentications=password,keyboard-interactive,publickey"],
];

pub(in crate::ssh) async fn log_in(options: &SshOptions, question: Option<&HostKeyQuestion>) -> Result<Session, Error> {
    options.check_names()?;
    let mut login = Login { options, question, deadline: Instant::now() + options.timeout, answered: Vec::new() };
    let (mut retries, mut narrowing) = (Retries::new(options), 0);
    let narrowest = if options.password.is_some() { 2 } else { usize::from(options.agent.is_some()) };
    loop {
        let said = match login.try_once(NARROWER[narrowing]).await? {
            Ok(session) => return Ok(session),
            Err(said) => said,
        };
        if failure::ran_out_of_tries(&said) && !login.sent_password() && narrowing < narrowest {
            narrowing += 1;
            continue;
        }
        let error = failure::explain(options, &said, login.sent_password());
        match retries.pause_after(&error) {
            Some(pause) if Instant::now() + pause < login.deadline => sleep(pause).await,
            _ => return Err(error),
        }
    }
}

struct Login<'a> {
    options: &'a SshOptions,
    question: Option<&'a HostKeyQuestion>,
    deadline: Instant,
    /// Holds the kinds of question that have had the password. Each has it once.
    answered: Vec<Kind>,
}

enum Event {
    Asked(Question),
    LoggedIn(Control),
    Ended,
}

impl Login<'_> {
    fn sent_password(&self) -> bool {
        !self.answered.is_empty()
    }

    /// The inner error holds what `ssh` said before it gave up.
    async fn try_once(&mut self, first: &[&str]) -> Result<Result<Session, String>, Error> {
        let options = self.options;
        let failed = |cause: io::Error| Error::Connect {
            address: options.address(),
            cause: io::Error::other(format!("cannot run ssh: {cause}")),
        };
        let (mut process, mut askpass) = Process::start(options, first).await.map_err(failed)?;
        if process.pid.is_empty() {
            return Err(Error::NoSystemSsh { reason: options.needs_system_ssh.clone().unwrap_or_default() });
        }
        let error = loop {
            match timeout_at(self.deadline, next_event(&mut process, &mut askpass)).await {
                Ok(Ok(Event::LoggedIn(_))) if failure::found_revoked_key(&process.log()) => {
                    return Ok(Err(process.end().await));
                }
                Ok(Ok(Event::LoggedIn(control))) => return Ok(Ok(Session::new(process, control, options))),
                Ok(Ok(Event::Ended)) => return Ok(Err(process.end().await)),
                Ok(Ok(Event::Asked(question))) => match self.answer(question, &process.pid).await {
                    Ok(Some(answer)) => askpass.answer(&answer).await.map_err(failed)?,
                    Ok(None) => {}
                    Err(error) => break error,
                },
                Ok(Err(cause)) => break failed(cause),
                Err(_) => {
                    let doing = "the system's ssh was logging in";
                    break Error::Timeout { address: options.address(), after: options.timeout, doing };
                }
            }
        };
        // The pipes stay open meanwhile, or `ssh` would take their end for an empty password, and send that.
        process.end().await;
        Err(error)
    }

    async fn answer(&mut self, question: Question, target_pid: &str) -> Result<Option<String>, Error> {
        let (options, Question { asker, kind, text }) = (self.options, question);
        let secret = match &kind {
            Kind::Notice => {
                tracing::warn!("{}: {text}", options.address());
                return Ok(None);
            }
            Kind::HostKey { name, key } => return self.confirm(name, key).await.map(|()| Some("yes".to_owned())),
            // An empty answer makes `ssh` pass over the key.
            Kind::Passphrase => Some(options.passphrase.as_ref().map_or("", |it| it.expose())),
            Kind::Password | Kind::Dialogue if asker == target_pid && !self.answered.contains(&kind) => {
                self.answered.push(kind);
                options.password.as_ref().map(|it| it.expose())
            }
            _ => None,
        };
        match secret.filter(|secret| !secret.contains(['\n', '\r'])) {
            Some(secret) => Ok(Some(secret.to_owned())),
            None => {
                let attempt = format!("ssh asks \"{text}\", which cannot be answered");
                Err(failure::denied(options, attempt, self.sent_password()))
            }
        }
    }

    async fn confirm(&mut self, name: &str, key: &str) -> Result<(), Error> {
        if let Some(question) = self.question {
            let (began, _turn) = (Instant::now(), question.turn().await);
            if question.ask(name, key).await {
                self.deadline += began.elapsed();
                return Ok(());
            }
        }
        let file = self.options.known_hosts_files.first();
        let file = file.map_or("a known-hosts file".into(), |file| file.display().to_string());
        Err(HostKeyError::Unknown { name: name.to_owned(), key: key.to_owned(), file }.into())
    }
}

async fn next_event(process: &mut Process, askpass: &mut Askpass) -> io::Result<Event> {
    let mut nowhere = sink();
    loop {
        let is_settled = tokio::select! {
            question = askpass.question() => return question.map(Event::Asked),
            _ = copy(&mut process.stdout, &mut nowhere) => true,
            () = sleep(LOOK_AGAIN) => false,
        };
        match Control::open(&process.socket()).await {
            Ok(control) => return Ok(Event::LoggedIn(control)),
            Err(_) if is_settled => return Ok(Event::Ended),
            Err(_) => {}
        }
    }
}

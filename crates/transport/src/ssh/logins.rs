//! Holds the logins behind one connection. There is one, unless sshd's `MaxSessions` leaves no room for a command.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::clients::{Clients, Login};
use super::options::SshOptions;
use crate::channel::{Channel, Terminal};
use crate::{Error, HostKeyError};

/// sshd counts a session until just after it has ended. These are the pauses before each try, in milliseconds.
const PAUSES_FOR_ROOM: [u64; 3] = [0, 20, 200];
const MOST_EXTRA_LOGINS: usize = 3;

pub(crate) struct Logins {
    first: Login,
    extra: Mutex<Vec<Login>>,
    clients: Clients,
    options: SshOptions,
}

impl Logins {
    pub async fn open(clients: Clients, options: &SshOptions) -> Result<Self, Error> {
        let mut options = clients.settle(options).await?;
        let first = clients.log_in(&options).await?;
        // The first login holds the forwarded ports.
        options.remote_forwards.clear();
        options.forwards_must_work = false;
        Ok(Self { first, extra: Mutex::default(), clients, options })
    }

    pub fn is_open(&self) -> bool {
        self.first.is_open()
    }

    pub fn is_trusted(&self) -> bool {
        self.first.is_trusted()
    }

    pub fn uses_system_ssh(&self) -> bool {
        matches!(self.first, Login::System(_))
    }

    pub async fn exec(&self, command: &str, terminal: Terminal, stderr_limit: usize) -> Result<Channel, Error> {
        let start = async |login: &Login| {
            let (channel, far_end) = Channel::pair(stderr_limit);
            login.exec(command, terminal, far_end).await.map(|()| channel)
        };
        for pause in PAUSES_FOR_ROOM {
            if pause > 0 {
                sleep(Duration::from_millis(pause)).await;
            }
            for login in self.all() {
                match start(&login).await {
                    Err(Error::NoSession) => {}
                    outcome => return outcome,
                }
            }
        }
        start(&self.add().await?).await
    }

    fn all(&self) -> Vec<Login> {
        let mut extra = self.extra.lock();
        extra.retain(Login::is_open);
        [std::slice::from_ref(&self.first), &extra].concat()
    }

    async fn add(&self) -> Result<Login, Error> {
        if self.extra.lock().len() >= MOST_EXTRA_LOGINS {
            return Err(Error::NoSession);
        }
        tracing::info!("{}: logging in once more, since sshd allows no further session", self.options.address());
        let login = Box::pin(self.clients.log_in(&self.options)).await?;
        // The caller has already decided from the first login whether sudo may have the password.
        if self.is_trusted() && !login.is_trusted() {
            let said = "it has changed since the first login".to_owned();
            return Err(HostKeyError::Untrusted { name: self.options.address(), said }.into());
        }
        self.extra.lock().push(login.clone());
        Ok(login)
    }

    pub async fn close(self) {
        for login in self.all() {
            login.close().await;
        }
    }
}

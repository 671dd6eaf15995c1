use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brine_transport::{Secret, Terminal};

use crate::{Archive, Error};

/// How to start the runner on one host.
#[derive(Debug, Clone)]
pub struct Launch {
    /// The thin for hosts of the master's architecture.
    pub archive: Arc<Archive>,
    pub sudo: Option<Sudo>,
    /// Answers sudo, if it asks.
    pub password: Option<Secret>,
    /// Run under a terminal, for sudo's `requiretty`.
    pub tty: bool,
    /// The first folder to try for the thin. A relative one starts from the login folder.
    pub thin_dir: Option<String>,
    /// A folder on the master, with the user's runners for other architectures.
    pub supplied: Option<PathBuf>,
    /// Afterwards, remove every thin in that folder that no job uses.
    pub wipe: bool,
    /// Send the thin even if it is there.
    pub regen: bool,
    /// The runner's `PATH`, in which `$NAME` and `${NAME}` stand for the host's variables.
    pub path: Option<String>,
    pub umask: Option<u32>,
    /// How long the login shell, sudo and the runner may each take to answer.
    pub timeout: Duration,
}

/// Whom to become.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sudo {
    Root,
    User(String),
}

impl Launch {
    pub fn new(archive: Arc<Archive>) -> Self {
        let timeout = Duration::from_secs(60);
        Self {
            archive,
            sudo: None,
            password: None,
            tty: false,
            thin_dir: None,
            supplied: None,
            wipe: false,
            regen: false,
            path: None,
            umask: None,
            timeout,
        }
    }

    /// Deploys into a folder with a random name, which is wiped afterwards.
    pub fn in_random_dir(self) -> Result<Self, Error> {
        Ok(Self { thin_dir: Some(format!("/var/tmp/.{}", random_word()?)), wipe: true, ..self })
    }

    /// A login starts at home, so `~/` can be left out.
    pub fn folder(&self) -> Option<&str> {
        self.thin_dir.as_deref().map(|folder| folder.strip_prefix("~/").unwrap_or(folder))
    }

    pub(crate) fn terminal(&self) -> Terminal {
        if self.tty { Terminal::Raw } else { Terminal::None }
    }
}

pub(crate) fn random_word() -> Result<String, Error> {
    Ok(format!("brine{:016x}", getrandom::u64().map_err(Error::Random)?))
}

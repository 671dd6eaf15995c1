//! The API's logins. A token itself is never stored: only its digest is.

use std::path::PathBuf;

use brine_error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::folder::{Folder, name_for};

/// The SHA-256 of a token, in hex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenDigest(String);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(name_for(token))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Who logged in. What they may do is looked up in the config at each call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub user: String,
    pub eauth: String,
    pub groups: Vec<String>,
    pub start: Timestamp,
    pub expire: Timestamp,
    /// Holds a digest of the token together with the user's stored password, so that a change of password shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_digest: Option<String>,
}

pub trait Tokens: Send + Sync {
    fn put(&self, digest: &TokenDigest, login: &Login) -> Result<()>;

    /// `None` for a token that is unknown or has expired.
    fn get(&self, digest: &TokenDigest) -> Result<Option<Login>>;

    fn remove(&self, digest: &TokenDigest) -> Result<()>;

    /// Forgets the tokens that have expired.
    fn prune(&self) -> Result<()>;
}

pub struct FileTokens(Folder);

impl FileTokens {
    pub fn new(folder: PathBuf) -> Self {
        Self(Folder(folder))
    }
}

impl Tokens for FileTokens {
    fn put(&self, digest: &TokenDigest, login: &Login) -> Result<()> {
        self.0.write(&digest.0, login)
    }

    fn get(&self, digest: &TokenDigest) -> Result<Option<Login>> {
        Ok(self.0.read::<Login>(&digest.0)?.filter(|login| login.expire > Timestamp::now()))
    }

    fn remove(&self, digest: &TokenDigest) -> Result<()> {
        self.0.remove(&digest.0)
    }

    fn prune(&self) -> Result<()> {
        let has_expired = |name: &String| matches!(self.get(&TokenDigest(name.clone())), Ok(None));
        self.0.names()?.into_iter().filter(has_expired).try_for_each(|name| self.0.remove(&name))
    }
}

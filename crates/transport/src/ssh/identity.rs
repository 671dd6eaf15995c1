//! Private keys, as files hold them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::{self, Certificate, PrivateKey, PublicKey};

use crate::Secret;

#[derive(Clone)]
pub(super) struct Identity {
    pub path: PathBuf,
    /// The key, or why it cannot be used.
    pub private: Result<Arc<PrivateKey>, String>,
    /// Often known even when the private half is locked, which lets an agent sign in its place.
    pub public: Option<PublicKey>,
}

impl Identity {
    /// Blocks, for most of a second if the key is encrypted.
    pub fn load(path: &Path, passphrase: Option<&Secret>) -> Self {
        let text = std::fs::read_to_string(path).map_err(|cause| format!("cannot be read ({cause})"));
        let private = text.clone().and_then(|text| decode(&text, passphrase)).map(Arc::new);
        let public = match (&private, text) {
            (Ok(key), _) => Some(key.public_key().clone()),
            (_, Ok(text)) => {
                let locked = PrivateKey::from_openssh(&text).map(|key| key.public_key().clone());
                locked.or_else(|_| PublicKey::from_openssh(&text)).ok()
            }
            _ => None,
        };
        let public = public.or_else(|| keys::load_public_key(beside(path, ".pub")).ok());
        Self { path: path.to_owned(), private, public }
    }

    /// Read at each login, because certificates are renewed often.
    pub async fn certificate(&self) -> Option<Certificate> {
        let text = tokio::fs::read_to_string(beside(&self.path, "-cert.pub")).await.ok()?;
        Certificate::from_openssh(&text).ok()
    }
}

fn decode(text: &str, passphrase: Option<&Secret>) -> Result<PrivateKey, String> {
    // One passphrase serves all of a host's keys, so a key that needs none must not be given it.
    let cause = match keys::decode_secret_key(text, None) {
        Ok(key) => return Ok(key),
        Err(cause) => cause,
    };
    if !matches!(cause, keys::Error::KeyIsEncrypted) && !text.contains("ENCRYPTED") {
        return Err(format!("is not a private key ({cause})"));
    }
    let passphrase = passphrase.ok_or("needs a passphrase")?;
    keys::decode_secret_key(text, Some(passphrase.expose())).map_err(|_| "does not open with the passphrase".to_owned())
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

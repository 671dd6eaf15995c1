//! Private keys, as files hold them.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{self, Algorithm, Certificate, PrivateKey, PublicKey};

use crate::Secret;

#[derive(Clone)]
pub(super) struct Identity {
    pub path: PathBuf,
    /// The key, or why it cannot be used.
    pub private: Result<Arc<PrivateKey>, String>,
    /// Often known even when the private half is locked, which lets an agent sign in its place.
    pub public: Option<PublicKey>,
    /// Tells whether the file holds a key that only OpenSSH may be able to use, such as one in hardware.
    pub needs_system_ssh: bool,
}

impl Identity {
    /// Blocks, for most of a second if the key is encrypted.
    pub fn load(path: &Path, passphrase: Option<&Secret>) -> Self {
        let text = std::fs::read_to_string(path).map_err(|cause| format!("cannot be read ({cause})"));
        let text = text.map(|text| text.trim_start_matches('\u{feff}').replace('\r', ""));
        let private = text.clone().and_then(|text| decode(&text, passphrase)).and_then(|key| {
            if can_sign(&key.algorithm()) {
                Ok(Arc::new(key))
            } else {
                Err(format!("is of the kind {}", key.algorithm()))
            }
        });
        let is_foreign = |text: &String| {
            let is_locked = passphrase.is_none() && text.contains("ENCRYPTED");
            let kind = PrivateKey::from_openssh(text).map(|key| key.algorithm());
            text.contains("PRIVATE KEY") && kind.map_or(!is_locked, |kind| !can_sign(&kind))
        };
        let needs_system_ssh = private.is_err() && text.as_ref().is_ok_and(is_foreign);
        let public = match (&private, text) {
            (Ok(key), _) => Some(key.public_key().clone()),
            (_, Ok(text)) => {
                let locked = PrivateKey::from_openssh(&text).map(|key| key.public_key().clone());
                locked.or_else(|_| PublicKey::from_openssh(&text)).ok()
            }
            _ => None,
        };
        let public = public.or_else(|| keys::load_public_key(beside(path, ".pub")).ok());
        Self { path: path.to_owned(), private, public, needs_system_ssh }
    }

    /// Read at each login, because certificates are renewed often.
    pub async fn certificates(&self, named: &[PathBuf]) -> Vec<Certificate> {
        let mut certificates = Vec::new();
        for file in named.iter().chain([&beside(&self.path, "-cert.pub")]) {
            let text = tokio::fs::read_to_string(file).await.unwrap_or_default();
            let is_ours =
                |found: &Certificate| Some(found.public_key()) == self.public.as_ref().map(PublicKey::key_data);
            certificates.extend(Certificate::from_openssh(&text).ok().filter(is_ours));
        }
        certificates
    }
}

/// Makes an Ed25519 key pair at `path` if there is none, and returns the public key as `authorized_keys` spells it.
pub fn ensure_key(path: &Path) -> io::Result<String> {
    if !path.try_exists()? {
        generate(path)?;
    }
    let Identity { private, public, .. } = Identity::load(path, None);
    let public = public.ok_or_else(|| io::Error::other(format!("it {}", private.err().unwrap_or_default())))?;
    public.to_openssh().map_err(io::Error::other)
}

fn generate(path: &Path) -> io::Result<()> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|cause| io::Error::other(cause.to_string()))?;
    let key = PrivateKey::new(Ed25519Keypair::from_seed(&seed).into(), "brine").map_err(io::Error::other)?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(key.to_openssh(LineEnding::LF).map_err(io::Error::other)?.as_bytes())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Ok(_) => std::fs::write(beside(path, ".pub"), key.public_key().to_openssh().map_err(io::Error::other)? + "\n"),
        // Another process was first.
        Err(lost) if lost.error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(lost) => Err(lost.error),
    }
}

fn can_sign(algorithm: &Algorithm) -> bool {
    matches!(algorithm, Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. })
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
    // Of the old PEM encryption, only RSA under AES-128 can be read.
    let hint = if text.contains("DEK-Info") { ", or is in an old form that `ssh-keygen -p` converts" } else { "" };
    keys::decode_secret_key(text, Some(passphrase.expose()))
        .map_err(|_| format!("does not open with the passphrase{hint}"))
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

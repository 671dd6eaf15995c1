//! Proving who we are: keys, the agent, and passwords.

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, MethodSet};

use super::client::Client;
use super::identity::Identity;
use super::options::{LoginMethod, SshOptions};
use super::trust::TrustLevel;
use crate::{Error, Secret, printable};

/// A server may send notices between its questions, but not for ever.
const DIALOGUE_ROUNDS: usize = 8;

/// Whether we are in.
type Attempt = Result<bool, russh::Error>;

pub(super) struct Login<'a> {
    handle: &'a mut Handle<Client>,
    options: &'a SshOptions,
    /// What the server last said that it takes.
    accepted: Option<MethodSet>,
    /// What became of each credential, for the message if all fail.
    attempts: Vec<String>,
}

impl<'a> Login<'a> {
    pub fn new(handle: &'a mut Handle<Client>, options: &'a SshOptions) -> Self {
        Self { handle, options, accepted: None, attempts: Vec::new() }
    }

    pub async fn run(mut self, identities: &[Identity], trust_level: TrustLevel) -> Result<(), Error> {
        match self.try_methods(identities, trust_level).await {
            Ok(true) => return Ok(()),
            Ok(false) if !self.handle.is_closed() => {}
            // Nothing had been refused, so this is the connection's doing and worth another try.
            _ if self.attempts.len() <= 1 => return Err(Error::Dropped { address: self.options.address() }),
            _ => self.attempts.push("the server hung up, perhaps after too many keys (see IdentitiesOnly)".to_owned()),
        }
        if self.attempts.is_empty() {
            self.attempts.push("there is no key or password to offer".to_owned());
        }
        if let Some(methods) = self.accepted.filter(|methods| !methods.is_empty()) {
            let names: Vec<&str> = methods.iter().map(<&str>::from).collect();
            self.attempts.push(format!("the server takes {}", names.join(", ")));
        }
        Err(Error::Denied { user: self.options.user.clone(), address: self.options.address(), attempts: self.attempts })
    }

    async fn try_methods(&mut self, identities: &[Identity], trust_level: TrustLevel) -> Attempt {
        let options = self.options;
        let password = options.password.as_ref().filter(|_| trust_level == TrustLevel::Trusted);
        if password.is_none() && options.password.is_some() {
            self.attempts.push("the password was withheld, because the host key has changed".to_owned());
        }
        for method in &options.methods {
            let done = match (method, password) {
                (LoginMethod::PublicKey, _) => self.key_files(identities).await? || self.agent(identities).await?,
                (LoginMethod::Password, Some(password)) => self.password(password).await?,
                (LoginMethod::KeyboardInteractive, Some(password)) => self.dialogue(password).await?,
                (_, None) => false,
            };
            if done {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn key_files(&mut self, identities: &[Identity]) -> Attempt {
        let user = &self.options.user;
        for identity in identities {
            let name = format!("the key {}", identity.path.display());
            let key = match &identity.private {
                Ok(key) if self.takes(MethodKind::PublicKey) => key,
                Ok(_) => break,
                Err(fault) => {
                    self.attempts.push(format!("{name} {fault}"));
                    continue;
                }
            };
            let key = PrivateKeyWithHashAlg::new(key.clone(), self.hash_for(key.algorithm()).await?);
            for certificate in identity.certificates(&self.options.certificate_files).await {
                let result = self.handle.authenticate_openssh_cert(user, key.clone(), certificate).await?;
                if self.note(result, &format!("the certificate of {name}")) {
                    return Ok(true);
                }
            }
            // Signing straight away, without asking whether the key would do, saves a round trip.
            let result = self.handle.authenticate_publickey_direct(user, key).await?;
            if self.note(result, &name) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn agent(&mut self, identities: &[Identity]) -> Attempt {
        let options = self.options;
        let Some(socket) = &options.agent else { return Ok(false) };
        let listing = async {
            let mut agent = AgentClient::connect_uds(socket).await?;
            Ok::<_, russh::keys::Error>((agent.request_identities().await?, agent))
        };
        let (mut held, mut agent) = match listing.await {
            Ok(found) => found,
            Err(cause) => {
                self.attempts.push(format!("the agent at {} does not answer ({cause})", socket.display()));
                return Ok(false);
            }
        };
        let file_of = |key: &PublicKey| {
            identities
                .iter()
                .find(|file| file.public.as_ref().is_some_and(|public| public.key_data() == key.key_data()))
        };
        // The server allows few tries: spend none on a key that it has refused, and the first on those that were named.
        held.retain(|key| match file_of(&key.public_key()) {
            Some(file) => file.private.is_err() || matches!(key, AgentIdentity::Certificate { .. }),
            None => !options.identities_only,
        });
        held.sort_by_key(|key| file_of(&key.public_key()).is_none());
        for key in held {
            if !self.takes(MethodKind::PublicKey) {
                break;
            }
            let name = format!("the agent's key {}", key.public_key().fingerprint(HashAlg::Sha256));
            let hash = self.hash_for(key.public_key().algorithm()).await?;
            let result = match key {
                AgentIdentity::PublicKey { key, .. } => {
                    self.handle.authenticate_publickey_with(&options.user, key, hash, &mut agent).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    self.handle.authenticate_certificate_with(&options.user, certificate, hash, &mut agent).await
                }
            };
            match result.map(|result| self.note(result, &name)) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(cause) => self.attempts.push(format!("{name} could not sign ({cause})")),
            }
        }
        Ok(false)
    }

    async fn password(&mut self, password: &Secret) -> Attempt {
        if !self.takes(MethodKind::Password) {
            return Ok(false);
        }
        let result = self.handle.authenticate_password(&self.options.user, password.expose()).await?;
        Ok(self.note(result, "the password"))
    }

    /// Gives the password to the first hidden prompt. Any other question is one that nobody here can answer.
    async fn dialogue(&mut self, password: &Secret) -> Attempt {
        if !self.takes(MethodKind::KeyboardInteractive) {
            return Ok(false);
        }
        let mut password = Some(password);
        let mut reply = self.handle.authenticate_keyboard_interactive_start(&self.options.user, None).await?;
        for _ in 0..DIALOGUE_ROUNDS {
            let prompts = match reply {
                Dialogue::Success => return Ok(true),
                Dialogue::Failure { remaining_methods, partial_success } => {
                    let result = AuthResult::Failure { remaining_methods, partial_success };
                    return Ok(self.note(result, "the keyboard-interactive password"));
                }
                Dialogue::InfoRequest { prompts, .. } => prompts,
            };
            let mut answers = Vec::new();
            for prompt in prompts {
                let Some(password) = password.take().filter(|_| !prompt.echo) else {
                    let question = printable(prompt.prompt.trim().as_bytes());
                    self.attempts.push(format!("the server asks \"{question}\", which cannot be answered"));
                    return Ok(false);
                };
                answers.push(password.expose().to_owned());
            }
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
        Ok(false)
    }

    fn takes(&self, method: MethodKind) -> bool {
        self.accepted.as_ref().is_none_or(|methods| methods.contains(&method))
    }

    async fn hash_for(&self, algorithm: Algorithm) -> Result<Option<HashAlg>, russh::Error> {
        Ok(if algorithm.is_rsa() { self.handle.best_supported_rsa_hash().await?.flatten() } else { None })
    }

    fn note(&mut self, result: AuthResult, credential: &str) -> bool {
        let AuthResult::Failure { remaining_methods, partial_success } = result else { return true };
        let outcome = if partial_success { "was not enough" } else { "was refused" };
        self.attempts.push(format!("{credential} {outcome}"));
        self.accepted = Some(remaining_methods);
        false
    }
}

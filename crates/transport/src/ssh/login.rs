//! Proves who we are, with keys, the agent and passwords.

use std::sync::Arc;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, MethodSet};
use tokio::net::UnixStream;

use super::client::{Client, Heard};
use super::identity::Identity;
use super::option_values::LoginMethod;
use super::options::SshOptions;
use super::retry::{is_lasting_notice, is_passing_notice};
use crate::{Error, Secret, printable};

/// A server may send notices between its questions, but not for ever.
const DIALOGUE_ROUNDS: usize = 8;
/// sshd hangs up at the sixth failure (`MaxAuthTries`), so the password goes before any key after this many.
pub(super) const KEYS_BEFORE_PASSWORD: usize = 4;

enum Credential<'a> {
    /// Stands for a key file and its certificates, which are read only when their turn comes.
    File(&'a Identity),
    Key(Arc<PrivateKey>, Option<Box<Certificate>>),
    /// Stands for the agent's keys, which are listed only when their turn comes.
    Agent,
    AgentKey(Box<AgentIdentity>),
    Password(&'a Secret),
    Dialogue(&'a Secret),
}

impl Credential<'_> {
    fn method(&self) -> MethodKind {
        match self {
            Self::Password(_) => MethodKind::Password,
            Self::Dialogue(_) => MethodKind::KeyboardInteractive,
            _ => MethodKind::PublicKey,
        }
    }

    fn is_password(&self) -> bool {
        self.method() != MethodKind::PublicKey
    }
}

pub(super) struct Login<'a> {
    handle: &'a mut Handle<Client>,
    options: &'a SshOptions,
    identities: &'a [Identity],
    heard: &'a Heard,
    agent: Option<AgentClient<UnixStream>>,
    /// Holds what has not been offered yet, in order, each with its name for messages.
    untried: Vec<(String, Credential<'a>)>,
    /// Holds the methods that the server last said it takes.
    accepted: Option<MethodSet>,
    /// Says what became of each credential, for the message if all fail.
    attempts: Vec<String>,
    refused_keys: usize,
    sent_password: bool,
    refused_password: bool,
}

impl<'a> Login<'a> {
    pub fn new(
        handle: &'a mut Handle<Client>,
        options: &'a SshOptions,
        identities: &'a [Identity],
        heard: &'a Heard,
    ) -> Self {
        let password = options.password.as_ref().filter(|_| heard.is_trusted());
        let mut untried = Vec::new();
        for method in options.allowed_methods() {
            match method {
                LoginMethod::PublicKey => {
                    let file = |it: &'a Identity| (format!("the key {}", it.path.display()), Credential::File(it));
                    untried.extend(identities.iter().map(file));
                    untried.push((String::new(), Credential::Agent));
                }
                LoginMethod::Password => {
                    untried.extend(password.map(|it| ("the password".into(), Credential::Password(it))));
                }
                LoginMethod::KeyboardInteractive => {
                    untried.extend(
                        password.map(|it| ("the keyboard-interactive password".into(), Credential::Dialogue(it))),
                    );
                }
            }
        }
        let is_withheld = password.is_none() && options.password.is_some();
        let attempts = is_withheld.then(|| "the password was withheld, because the host key has changed".into());
        Self {
            handle,
            options,
            identities,
            heard,
            agent: None,
            untried,
            accepted: None,
            attempts: attempts.into_iter().collect(),
            refused_keys: 0,
            sent_password: false,
            refused_password: false,
        }
    }

    /// Offers each credential once, in the order that the server asks for, until one or several of them are enough.
    pub async fn run(&mut self, keys_before_password: usize) -> Result<(), Error> {
        match self.offer_all(keys_before_password).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(self.explain(self.handle.is_closed())),
            Err(_) => Err(self.explain(true)),
        }
    }

    /// Tells whether the server hung up on the keys before the password had its turn.
    pub fn keys_crowded_out_password(&self) -> bool {
        self.refused_keys > 0 && !self.sent_password && self.next(Credential::is_password).is_some()
    }

    async fn offer_all(&mut self, keys_before_password: usize) -> Result<bool, russh::Error> {
        loop {
            let urgent = self.next(Credential::is_password).filter(|_| self.refused_keys >= keys_before_password);
            let Some(position) = urgent.or_else(|| self.next(|_| true)) else { break };
            let (name, credential) = self.untried.remove(position);
            let (remaining_methods, is_partial) = match self.offer(&name, &credential, position).await? {
                None => continue,
                Some(AuthResult::Success) => return Ok(true),
                Some(AuthResult::Failure { remaining_methods, partial_success }) => {
                    (remaining_methods, partial_success)
                }
            };
            if remaining_methods.is_empty() && self.handle.is_closed() {
                let is_refused = self.heard.goodbye().is_some();
                self.refused_keys += usize::from(is_refused && !credential.is_password());
                self.refused_password |= is_refused && credential.is_password();
                self.attempts.push(format!("{name} was offered"));
                return Ok(false);
            }
            // The first offer is made without asking, which saves a round trip. Its method may have a later turn.
            if self.accepted.is_none() && !is_partial && !remaining_methods.contains(&credential.method()) {
                self.sent_password = false;
                self.untried.insert(position, (name, credential));
            } else {
                self.attempts.push(format!("{name} {}", if is_partial { "was not enough" } else { "was refused" }));
                self.refused_keys += usize::from(!is_partial && !credential.is_password());
                self.refused_password |= !is_partial && credential.is_password();
            }
            self.accepted = Some(remaining_methods);
        }
        if self.accepted.is_none() {
            match self.handle.authenticate_none(&self.options.user).await? {
                AuthResult::Success => return Ok(true),
                AuthResult::Failure { remaining_methods, .. } => self.accepted = Some(remaining_methods),
            }
        }
        Ok(false)
    }

    fn next(&self, is_wanted: impl Fn(&Credential<'a>) -> bool) -> Option<usize> {
        let is_taken = |method| self.accepted.as_ref().is_none_or(|methods| methods.contains(&method));
        self.untried.iter().position(|(_, credential)| is_wanted(credential) && is_taken(credential.method()))
    }

    /// Returns `None` if nothing was sent. A credential that stands for others puts them at `position`.
    async fn offer(
        &mut self,
        name: &str,
        credential: &Credential<'a>,
        position: usize,
    ) -> Result<Option<AuthResult>, russh::Error> {
        let user = &self.options.user;
        let more = match credential {
            Credential::File(identity) => self.keys_in(name, identity).await,
            Credential::Agent => self.keys_in_agent().await,
            Credential::Key(key, certificate) => {
                let Some(hash) = self.hash_for(name, key.public_key(), certificate.is_some()).await? else {
                    return Ok(None);
                };
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                return Ok(Some(match certificate {
                    Some(certificate) => self.handle.authenticate_openssh_cert(user, key, *certificate.clone()).await?,
                    // Signing straight away, without asking whether the key would do, saves a round trip.
                    None => self.handle.authenticate_publickey_direct(user, key).await?,
                }));
            }
            Credential::AgentKey(key) => return self.sign_by_agent(name, *key.clone()).await,
            Credential::Password(password) => {
                self.sent_password = true;
                return self.handle.authenticate_password(user, password.expose()).await.map(Some);
            }
            Credential::Dialogue(password) => return self.dialogue(password).await,
        };
        self.untried.splice(position..position, more);
        Ok(None)
    }

    async fn keys_in(&mut self, name: &str, identity: &Identity) -> Vec<(String, Credential<'a>)> {
        let key = match &identity.private {
            Ok(key) => key,
            Err(fault) => {
                self.attempts.push(format!("{name} {fault}"));
                return Vec::new();
            }
        };
        let certificates = identity.certificates(&self.options.certificate_files).await.into_iter();
        let certified = |it| (format!("the certificate of {name}"), Credential::Key(key.clone(), Some(Box::new(it))));
        certificates.map(certified).chain([(name.to_owned(), Credential::Key(key.clone(), None))]).collect()
    }

    async fn keys_in_agent(&mut self) -> Vec<(String, Credential<'a>)> {
        let Some(socket) = &self.options.agent else { return Vec::new() };
        let listing = async { self.agent.insert(AgentClient::connect_uds(socket).await?).request_identities().await };
        let mut held = listing.await.unwrap_or_else(|cause: russh::keys::Error| {
            self.attempts.push(format!("the agent at {} does not answer ({cause})", socket.display()));
            Vec::new()
        });
        let file_of = |key: &PublicKey| {
            let holds_it = |file: &&Identity| file.public.as_ref().is_some_and(|it| it.key_data() == key.key_data());
            self.identities.iter().find(holds_it)
        };
        // The server allows few tries: spend none on a key that it has refused, and the first on those that were named.
        held.retain(|key| match file_of(&key.public_key()) {
            Some(file) => file.private.is_err() || matches!(key, AgentIdentity::Certificate { .. }),
            None => !self.options.identities_only,
        });
        held.sort_by_key(|key| file_of(&key.public_key()).is_none());
        let name = |key: &AgentIdentity| format!("the agent's key {}", key.public_key().fingerprint(HashAlg::Sha256));
        held.into_iter().map(|key| (name(&key), Credential::AgentKey(Box::new(key)))).collect()
    }

    async fn sign_by_agent(&mut self, name: &str, key: AgentIdentity) -> Result<Option<AuthResult>, russh::Error> {
        let is_certified = matches!(key, AgentIdentity::Certificate { .. });
        let hash = self.hash_for(name, &key.public_key(), is_certified).await?;
        let (Some(hash), Some(agent), user) = (hash, &mut self.agent, &self.options.user) else { return Ok(None) };
        let result = match key {
            AgentIdentity::PublicKey { key, .. } => {
                self.handle.authenticate_publickey_with(user, key, hash, agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                self.handle.authenticate_certificate_with(user, certificate, hash, agent).await
            }
        };
        Ok(result.inspect_err(|cause| self.attempts.push(format!("{name} could not sign ({cause})"))).ok())
    }

    /// Gives the password to the first hidden prompt. Any other question ends the login, as nobody here can answer it.
    async fn dialogue(&mut self, password: &Secret) -> Result<Option<AuthResult>, russh::Error> {
        let mut password = Some(password);
        let mut reply = self.handle.authenticate_keyboard_interactive_start(&self.options.user, None).await?;
        'rounds: for _ in 0..DIALOGUE_ROUNDS {
            let prompts = match reply {
                Dialogue::Success => return Ok(Some(AuthResult::Success)),
                Dialogue::Failure { remaining_methods, partial_success } => {
                    return Ok(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Dialogue::InfoRequest { prompts, instructions, .. } => {
                    self.heard.note(&instructions);
                    prompts
                }
            };
            let mut answers = Vec::new();
            for prompt in prompts {
                let Some(password) = password.take().filter(|_| !prompt.echo) else {
                    let question = printable(prompt.prompt.trim().as_bytes());
                    self.attempts.push(format!("the server asks \"{question}\", which cannot be answered"));
                    break 'rounds;
                };
                self.sent_password = true;
                answers.push(password.expose().to_owned());
            }
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
        self.untried.clear();
        self.accepted.get_or_insert_with(MethodSet::empty);
        Ok(None)
    }

    /// Returns the hash to sign with, which only RSA has, or `None` if the options rule the key out.
    async fn hash_for(
        &mut self,
        name: &str,
        key: &PublicKey,
        is_certified: bool,
    ) -> Result<Option<Option<HashAlg>>, russh::Error> {
        let hashes = [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None];
        let best = match key.key_data().rsa() {
            Some(rsa) if rsa.key_size() < self.options.least_rsa_bits => {
                self.attempts.push(format!("{name} is shorter than RequiredRSASize"));
                return Ok(None);
            }
            Some(_) => self.handle.best_supported_rsa_hash().await?.flatten(),
            None => None,
        };
        let hash = hashes.into_iter().skip_while(|hash| *hash != best).find(|&hash| {
            let algorithm = if key.algorithm().is_rsa() { Algorithm::Rsa { hash } } else { key.algorithm() };
            let name = if is_certified { algorithm.to_certificate_type() } else { algorithm.to_string() };
            self.options.algorithms.allows_user_key(&name)
        });
        if hash.is_none() {
            self.attempts.push(format!("{name} is not among PubkeyAcceptedAlgorithms"));
        }
        Ok(hash)
    }

    /// A host that hangs up without a word may be going down, so that alone is no refusal.
    fn explain(&self, has_hung_up: bool) -> Error {
        let (address, said, goodbye) = (self.options.address(), self.heard.notice(), self.heard.goodbye());
        let is_refusal = !has_hung_up || goodbye.is_some() || self.refused_password || is_lasting_notice(&said);
        if !is_refusal && said.is_empty() && !self.sent_password && self.refused_keys == 0 {
            return Error::Dropped { address };
        } else if !is_refusal || is_passing_notice(&said) {
            return Error::Closed { address, said };
        }
        let mut attempts = self.attempts.clone();
        if attempts.is_empty() && self.untried.is_empty() {
            attempts.push("there is no key or password to offer".to_owned());
        }
        if has_hung_up {
            attempts.push(format!("the server hung up, saying \"{}\"", goodbye.unwrap_or(said)));
        }
        let methods: Vec<&str> = self.accepted.iter().flat_map(|it| it.iter()).map(<&str>::from).collect();
        if !methods.is_empty() {
            attempts.push(format!("the server takes {}", methods.join(", ")));
        }
        let (user, refused_password) = (self.options.user.clone(), self.refused_password);
        Error::Denied { user, address, attempts, refused_password, untried: self.left_for_system_ssh() }
    }

    fn left_for_system_ssh(&self) -> Option<String> {
        let takes = |method| self.accepted.as_ref().is_some_and(|methods| methods.contains(&method));
        if self.options.gssapi && takes(MethodKind::GssapiWithMic) {
            return Some("Kerberos".to_owned());
        }
        let key = self.identities.iter().find(|key| key.needs_system_ssh && takes(MethodKind::PublicKey))?;
        Some(format!("the key {}", key.path.display()))
    }
}

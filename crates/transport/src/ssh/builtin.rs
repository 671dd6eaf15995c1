//! The built-in client. Its connections share keys, known hosts, ssh_config and jump hosts.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::dialer::Dialer;
use super::file_cache::FileCache;
use super::host_key_question::HostKeyQuestion;
use super::identity::Identity;
use super::known_hosts::{self, Line};
use super::option_values::HostKeyPolicy;
use super::options::{Proxy, SshOptions, default_keys};
use super::session::Session;
use super::settle::Configs;
use super::trust::Trust;
use crate::{Error, HostKeyError, Secret};

const MOST_JUMPS: usize = 8;
/// How long a jump host's failure stands for all the hosts behind it, which spares it a failed login for each.
const JUMP_FAILURE_STANDS: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(super) struct Builtin {
    shared: Arc<Shared>,
    question: Option<HostKeyQuestion>,
}

type JumpOutcome = Result<Session, (Instant, Arc<Error>)>;
type JumpSlot = Arc<tokio::sync::Mutex<Option<JumpOutcome>>>;

#[derive(Default)]
struct Shared {
    identities: FileCache<Option<Secret>, Identity>,
    known_hosts: FileCache<(), Result<Arc<[Line]>, String>>,
    configs: Configs,
    jumps: Mutex<Vec<(SshOptions, JumpSlot)>>,
}

impl Builtin {
    pub fn asking(self, question: HostKeyQuestion) -> Self {
        Self { question: Some(question), ..self }
    }

    pub fn configs(&self) -> &Configs {
        &self.shared.configs
    }

    pub async fn log_in(&self, options: &SshOptions) -> Result<Session, Error> {
        self.log_in_after(options, 0).await
    }

    /// `jumps` counts the hosts that wait for this one as their jump host.
    async fn log_in_after(&self, options: &SshOptions, jumps: usize) -> Result<Session, Error> {
        if let Some(reason) = options.needs_system_ssh.clone() {
            return Err(Error::NoSystemSsh { reason });
        }
        let jump = match &options.proxy {
            Some(Proxy::Jump(hops)) => Some(self.jump_host(options, hops, jumps).await?),
            _ => None,
        };
        let (identities, mut trust) = self.load(options).await?;
        loop {
            let outcome = Dialer::new(options, &identities, Arc::clone(&trust), jump.as_ref()).dial().await;
            let Err(Error::HostKey(HostKeyError::Unknown { name, key, .. })) = &outcome else { return outcome };
            let Some(question) = self.question.as_ref().filter(|_| options.host_key_policy == HostKeyPolicy::Ask)
            else {
                return outcome;
            };
            let _turn = question.turn().await;
            // The same question may have been answered while this one waited.
            let (_, current) = self.load(options).await?;
            if !current.knows_host() && !question.ask(name, key).await {
                return outcome;
            }
            trust = if current.knows_host() { current } else { Arc::new(current.admitting(&trust)) };
        }
    }

    /// Boxed, because a jump host may have one of its own.
    fn jump_host<'a>(
        &'a self,
        target: &'a SshOptions,
        hops: &'a str,
        jumps: usize,
    ) -> Pin<Box<dyn Future<Output = Result<Session, Error>> + Send + 'a>> {
        Box::pin(async move {
            if jumps == MOST_JUMPS {
                return Err(Error::JumpLoop);
            }
            let mut options = self.configs().settle(target.jump_host(hops)?).await?;
            options.borrow_from(target);
            let failed = |cause: Arc<Error>| match *cause {
                Error::JumpLoop => Error::JumpLoop,
                _ => Error::Jump { host: options.alias.clone(), cause },
            };
            // Only the last hop is shared by its slot: a loop must not wait for a slot that it holds.
            let slot = if jumps == 0 { self.shared.slot_for(&options) } else { JumpSlot::default() };
            let mut slot = slot.lock().await;
            let outcome = match slot.take() {
                Some(Ok(session)) if session.is_open() => Ok(session),
                Some(Err((when, cause))) if when.elapsed() < JUMP_FAILURE_STANDS => Err((when, cause)),
                _ => self.log_in_after(&options, jumps + 1).await.map_err(|cause| (Instant::now(), Arc::new(cause))),
            };
            slot.insert(outcome).clone().map_err(|(_, cause)| failed(cause))
        })
    }

    async fn load(&self, options: &SshOptions) -> Result<(Vec<Identity>, Arc<Trust>), Error> {
        let (shared, owned) = (Arc::clone(&self.shared), options.clone());
        let loading = tokio::task::spawn_blocking(move || (shared.identities(&owned), shared.trust(&owned)));
        let interrupted = |cause| Error::Connect { address: options.address(), cause: io::Error::from(cause) };
        let (identities, trust) = loading.await.map_err(interrupted)?;
        Ok((identities, Arc::new(trust?)))
    }
}

impl Shared {
    fn identities(&self, options: &SshOptions) -> Vec<Identity> {
        let paths = if options.key_files.is_empty() { default_keys() } else { options.key_files.clone() };
        let passphrase = options.passphrase.as_ref();
        let load = |path: &PathBuf| self.identities.get(path, passphrase.cloned(), || Identity::load(path, passphrase));
        paths.iter().map(load).collect()
    }

    fn trust(&self, options: &SshOptions) -> Result<Trust, HostKeyError> {
        let files = options.known_hosts_files.iter().chain(&options.global_known_hosts_files).map(|file| {
            let load = || known_hosts::read(file).map(Arc::from).map_err(|cause| cause.to_string());
            self.known_hosts.get(file, (), load).map_err(|cause| HostKeyError::Unreadable { file: file.clone(), cause })
        });
        Ok(Trust::new(options, &files.collect::<Result<Vec<_>, _>>()?))
    }

    fn slot_for(&self, options: &SshOptions) -> JumpSlot {
        let mut slots = self.jumps.lock();
        if let Some((_, slot)) = slots.iter().find(|(other, _)| other == options) {
            return Arc::clone(slot);
        }
        let slot = JumpSlot::default();
        slots.push((options.clone(), Arc::clone(&slot)));
        slot
    }
}

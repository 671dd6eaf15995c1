//! Whether the key that a host offers is the one expected of it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use russh::Preferred;
use russh::keys::ssh_key::known_hosts::Marker;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::algorithms::Algorithms;
use super::known_hosts::{self, Line};
use super::option_values::HostKeyPolicy;
use super::options::SshOptions;
use crate::HostKeyError;

/// How far an accepted host is believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TrustLevel {
    Trusted,
    /// Its key changed, and only the policy lets it through.
    Suspect,
}

/// All that the known-hosts files say about one host.
#[derive(Clone)]
pub(super) struct Trust {
    /// The name without a port, as certificates list it.
    principal: String,
    /// The name as the files spell it.
    name: String,
    lines: Vec<Line>,
    /// Whether the lines name this very port. A key listed for port 22 vouches for another port, but cannot accuse it.
    exact: bool,
    policy: HostKeyPolicy,
    record_in: Option<PathBuf>,
    hash_name: bool,
    least_rsa_bits: u32,
    algorithms: Algorithms,
    /// The key that `judge` refused.
    refused: OnceLock<KeyData>,
    /// A key that the user has vouched for.
    admitted: Option<KeyData>,
}

impl Trust {
    pub fn new(options: &SshOptions, files: &[Arc<[Line]>]) -> Self {
        let principal = options.host_key_alias.as_deref().unwrap_or(options.bare_host()).to_ascii_lowercase();
        let name = match (options.port, &options.host_key_alias) {
            (22, _) | (_, Some(_)) => principal.clone(),
            (port, None) => format!("[{principal}]:{port}"),
        };
        let about = |name: &str| -> Vec<Line> {
            files.iter().flat_map(|file| file.iter()).filter(|line| line.speaks_of(name)).cloned().collect()
        };
        let mut lines = about(&name);
        let exact = lines.iter().any(|line| line.marker.is_none());
        if name != principal {
            let revokes = |line: &Line| line.marker == Some(Marker::Revoked);
            lines.extend(about(&principal).into_iter().filter(|line| !exact || revokes(line)));
        }
        let record_in = options.known_hosts_files.first().cloned();
        Self {
            principal,
            name,
            lines,
            exact,
            policy: options.host_key_policy,
            record_in,
            hash_name: options.hash_known_hosts,
            least_rsa_bits: options.least_rsa_bits,
            algorithms: options.algorithms.clone(),
            refused: OnceLock::new(),
            admitted: None,
        }
    }

    pub fn knows_host(&self) -> bool {
        self.exact
    }

    /// Records the key that `earlier` refused, and trusts it even if it cannot be recorded.
    pub fn admitting(&self, earlier: &Self) -> Self {
        let admitted = earlier.refused.get().cloned();
        admitted.iter().for_each(|key| self.record(key));
        Self { admitted, ..self.clone() }
    }

    /// Asks first for the kinds of key that can be checked, or a host with several would offer an unknown one.
    pub fn preferred(&self, allowed: Preferred) -> Preferred {
        let known = |wanted: &Algorithm| {
            let mut kinds = self.marked(None).map(|line| line.key.algorithm());
            kinds.any(|kind| kind == *wanted || (kind.is_rsa() && matches!(wanted, Algorithm::Rsa { .. })))
        };
        let mut key = allowed.key.to_vec();
        key.sort_by_key(|algorithm| !known(algorithm));
        let has_authority = self.marked(Some(Marker::CertAuthority)).next().is_some();
        let certificates = if has_authority { key.clone() } else { Vec::new() };
        Preferred { key: key.into(), host_key_certificates: certificates.into(), ..allowed }
    }

    /// Records the key of a new host, where the policy allows one.
    pub fn judge(&self, offered: &PublicKeyOrCertificate) -> Result<TrustLevel, HostKeyError> {
        let public_key = offered.public_key();
        let key = public_key.key_data();
        match (self.verify(key, offered.certificate()), self.policy) {
            (Ok(()), _) => Ok(TrustLevel::Trusted),
            (Err(HostKeyError::Unknown { .. }), HostKeyPolicy::AcceptNew | HostKeyPolicy::Off) => {
                self.record(key);
                Ok(TrustLevel::Trusted)
            }
            (Err(doubt @ (HostKeyError::Changed { .. } | HostKeyError::Certificate { .. })), HostKeyPolicy::Off) => {
                tracing::warn!("{doubt}");
                Ok(TrustLevel::Suspect)
            }
            (Err(error), _) => {
                self.refused.get_or_init(|| key.clone());
                Err(error)
            }
        }
    }

    fn verify(&self, key: &KeyData, certificate: Option<&Certificate>) -> Result<(), HostKeyError> {
        let name = self.name.clone();
        if key.rsa().is_some_and(|rsa| rsa.key_size() < self.least_rsa_bits) {
            return Err(HostKeyError::Short { name, key: describe(key), bits: self.least_rsa_bits });
        }
        let signer = certificate.map(Certificate::signature_key);
        if let Some(line) =
            self.marked(Some(Marker::Revoked)).find(|line| line.key == *key || Some(&line.key) == signer)
        {
            return Err(HostKeyError::Revoked { name, key: describe(&line.key), place: line.place.clone() });
        }
        if self.admitted.as_ref() == Some(key) || self.marked(None).any(|line| line.key == *key) {
            return Ok(());
        }
        let authority = self.marked(Some(Marker::CertAuthority)).find(|line| Some(&line.key) == signer);
        if let Some((certificate, authority)) = certificate.zip(authority) {
            let fault = self.fault_of(certificate);
            return fault.map_or(Ok(()), |fault| {
                Err(HostKeyError::Certificate { name, fault, place: authority.place.clone() })
            });
        }
        let key = describe(key);
        Err(match self.marked(None).next().filter(|_| self.exact) {
            Some(line) => HostKeyError::Changed { name, key, place: line.place.clone() },
            None => {
                let file =
                    self.record_in.as_ref().map_or("a known-hosts file".into(), |file| file.display().to_string());
                HostKeyError::Unknown { name, key, file }
            }
        })
    }

    fn fault_of(&self, certificate: &Certificate) -> Option<&'static str> {
        if !certificate.cert_type().is_host() {
            Some("is a user's certificate")
        } else if !self.algorithms.allows_authority(certificate.signature().algorithm()) {
            Some("is signed with an algorithm that is not among CASignatureAlgorithms")
        } else if certificate.validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)]).is_err() {
            Some("has expired, is not yet valid or is badly signed")
        } else if !certificate.valid_principals().iter().any(|name| known_hosts::matches(name, &self.principal)) {
            Some("does not list that name")
        } else if !certificate.critical_options().is_empty() {
            Some("has critical options")
        } else {
            None
        }
    }

    fn marked(&self, marker: Option<Marker>) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.marker == marker)
    }

    fn record(&self, key: &KeyData) {
        let Some(file) = &self.record_in else { return };
        match known_hosts::append(file, &self.name, key, self.hash_name) {
            Ok(()) => tracing::info!("added the host key of {} ({}) to {}", self.name, describe(key), file.display()),
            Err(cause) => tracing::warn!("cannot add the host key of {} to {}: {cause}", self.name, file.display()),
        }
    }
}

fn describe(key: &KeyData) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}

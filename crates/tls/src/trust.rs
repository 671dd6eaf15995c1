//! Says which servers to believe, and reads the files that this takes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use brine_error::{Error, Result, fail};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, UnixTime};

use crate::certificate::Certificate;
use crate::chain::Search;
use crate::names::{NameRule, check_host};

/// These are the bundles of Debian, Alpine and Arch, of the RHEL family, and of SUSE.
const SYSTEM_FILES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];
const SYSTEM_FOLDER: &str = "/etc/ssl/certs";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authorities {
    /// The machine's own, which `SSL_CERT_FILE` and `SSL_CERT_DIR` can move.
    System,
    /// Only those in this PEM file, or in the files of this folder.
    At(PathBuf),
}

/// Its files are read at each handshake, so a change to them needs no restart.
#[derive(Clone, Debug)]
pub struct Trust {
    pub authorities: Authorities,
    /// With `None`, the certificate may be for any host.
    pub name_rule: Option<NameRule>,
    /// These are PEM files or folders. If there are any, each issuer in the chain needs a current list.
    pub revocation_lists: Vec<PathBuf>,
}

impl Trust {
    /// Checks the certificates that `host` sent, of which its own is the first.
    pub fn verify(&self, chain: &[CertificateDer<'_>], host: &str, now: UnixTime) -> Result<()> {
        let Some((leaf, offered)) = chain.split_first() else { fail!("the server sent no certificate") };
        let (leaf, offered) = (Certificate::parse(leaf)?, readable(offered));
        let mut revocation_lists: Vec<CertificateRevocationListDer> = Vec::new();
        for path in &self.revocation_lists {
            revocation_lists.extend(read(path, "revocation list")?);
        }
        let search = |trusted: &[CertificateDer<'_>], source: &str| {
            let search = Search {
                trusted: &readable(trusted),
                offered: &offered,
                revocation_lists: &revocation_lists,
                source,
                host: self.name_rule.map(|_| host),
                now: std::time::Duration::from_secs(now.as_secs()),
            };
            search.run(&leaf)
        };
        match &self.authorities {
            Authorities::At(path) => search(&read(path, "certificate")?, &path.display().to_string())?,
            // The folder mostly repeats the file, and is slower to read.
            Authorities::System => {
                let (source, mut trusted) = ("this machine's trusted certificates", system_file());
                if search(&trusted, source).is_err() {
                    trusted.extend(system_folders());
                    search(&trusted, source)?;
                }
            }
        }
        self.name_rule.map_or(Ok(()), |rule| check_host(&leaf, host, rule))
    }
}

/// One odd certificate in a bundle does not spoil the others.
fn readable<'a>(certificates: &'a [CertificateDer<'_>]) -> Vec<Certificate<'a>> {
    certificates.iter().filter_map(|certificate| Certificate::parse(certificate).ok()).collect()
}

fn read_file<T: PemObject>(path: &Path) -> Result<Vec<T>, rustls::pki_types::pem::Error> {
    T::pem_file_iter(path)?.collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_file())
}

/// Reads every `what` in a PEM file or a folder of them, and fails if there is none.
pub(crate) fn read<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>> {
    let action = format!("cannot read a {what} from {}", path.display());
    let found: Vec<T> = if path.is_dir() {
        files_in(path).flat_map(|file| read_file(&file).unwrap_or_default()).collect()
    } else {
        read_file(path).map_err(|cause| Error::during(&action, cause))?
    };
    if found.is_empty() { Err(Error::during(action, "it holds none in PEM format")) } else { Ok(found) }
}

fn system_file() -> Vec<CertificateDer<'static>> {
    let chosen = env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let file = chosen.or_else(|| SYSTEM_FILES.iter().map(PathBuf::from).find(|file| file.is_file()));
    let sections = file.and_then(|file| CertificateDer::pem_file_iter(file).ok());
    sections.into_iter().flatten().map_while(Result::ok).collect()
}

/// As in OpenSSL, only the names that `openssl rehash` makes count: a server's own certificate often lies beside them.
fn system_folders() -> Vec<CertificateDer<'static>> {
    let is_hashed = |path: &PathBuf| {
        let is_hash = path
            .file_stem()
            .is_some_and(|stem| stem.len() == 8 && stem.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit));
        is_hash && path.extension().is_some_and(|number| number.as_encoded_bytes().iter().all(u8::is_ascii_digit))
    };
    let folders = env::var_os("SSL_CERT_DIR").unwrap_or_else(|| SYSTEM_FOLDER.into());
    let files = env::split_paths(&folders).flat_map(|folder| files_in(&folder)).filter(is_hashed);
    files.flat_map(|file| read_file(&file).unwrap_or_default()).collect()
}

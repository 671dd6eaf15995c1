//! Reads the parameters that say how a connection is encrypted, and how each side proves who it is.

use std::path::PathBuf;

use brine_tls::rustls::{SupportedProtocolVersion, version};
use brine_tls::{Authorities, NameRule, Trust};

use super::parameters::Parameters;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const SSL_MODES: [(&str, SslMode); 6] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Disable,
    Prefer,
    Require,
}

/// These are the words of `require_auth`.
const METHODS: [&str; 7] = ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];

#[derive(Clone)]
pub struct Security {
    /// Without a mode, a server on this machine gets `prefer`, and any other has to prove who it is.
    pub mode: Option<SslMode>,
    /// This is `sslrootcert`, or else `~/.postgresql/root.crt` if that exists.
    pub authorities: Option<Authorities>,
    revocation_lists: Vec<PathBuf>,
    /// This is the client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub versions: Vec<&'static SupportedProtocolVersion>,
    pub starts_with_tls: bool,
    pub sends_name: bool,
    pub channel_binding: Wish,
    pub allowed_methods: Vec<&'static str>,
    pub required_peer: Option<String>,
}

fn usual_file(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql").join(name))
}

impl Security {
    pub fn read(parameters: &Parameters) -> Result<Self, String> {
        let given_or_present = |name, usual| {
            parameters.get(name).map(PathBuf::from).or_else(|| usual_file(usual).filter(|file| file.exists()))
        };
        let authorities = match parameters.get("sslrootcert") {
            Some("system") => Some(Authorities::System),
            _ => given_or_present("sslrootcert", "root.crt").map(Authorities::At),
        };
        let starts_with_tls =
            parameters.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
        let mode = mode(parameters, authorities.as_ref())?;
        if starts_with_tls && mode.is_some_and(|mode| mode < SslMode::Require) {
            return Err("sslnegotiation=direct needs sslmode=require or stronger".into());
        }
        parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let sends_certificate =
            parameters.choice("sslcertmode", &[("disable", false), ("allow", true)])? != Some(false);
        let certificate = given_or_present("sslcert", "postgresql.crt").filter(|_| sends_certificate);
        let key = parameters.get("sslkey").map(PathBuf::from).or_else(|| usual_file("postgresql.key"));
        let wishes = [("disable", Wish::Disable), ("prefer", Wish::Prefer), ("require", Wish::Require)];
        let list_folder = parameters.get("sslcrldir").map(PathBuf::from);
        Ok(Self {
            mode,
            authorities,
            revocation_lists: given_or_present("sslcrl", "root.crl").into_iter().chain(list_folder).collect(),
            identity: certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate))),
            versions: versions(parameters)?,
            starts_with_tls,
            sends_name: parameters.get("sslsni") != Some("0"),
            channel_binding: parameters.choice("channel_binding", &wishes)?.unwrap_or(Wish::Prefer),
            allowed_methods: allowed_methods(parameters)?,
            required_peer: parameters.get("requirepeer").map(str::to_owned),
        })
    }

    /// Returns what `mode` checks of a certificate. As in libpq, `require` checks the chain if there is a root for it.
    pub fn trust(&self, mode: SslMode) -> Option<Trust> {
        let authorities = match mode {
            SslMode::VerifyFull => self.authorities.clone().unwrap_or(Authorities::System),
            SslMode::VerifyCa | SslMode::Require => self.authorities.clone()?,
            SslMode::Prefer | SslMode::Allow | SslMode::Disable => return None,
        };
        let name_rule = (mode == SslMode::VerifyFull).then_some(NameRule::Libpq);
        Some(Trust { authorities, name_rule, revocation_lists: self.revocation_lists.clone() })
    }
}

fn mode(parameters: &Parameters, authorities: Option<&Authorities>) -> Result<Option<SslMode>, String> {
    let is_required = parameters.choice("ssl", &[("true", ())])?.is_some() || parameters.get("requiressl") == Some("1");
    let mode = parameters.choice("sslmode", &SSL_MODES)?.or(is_required.then_some(SslMode::Require));
    match (mode, authorities) {
        (None | Some(SslMode::VerifyFull), Some(Authorities::System)) => Ok(Some(SslMode::VerifyFull)),
        (_, Some(Authorities::System)) => Err("sslrootcert=system needs sslmode=verify-full".into()),
        // Anyone can get a certificate from a public authority, and this mode would not look at its name.
        (Some(SslMode::VerifyCa), None) => Err("sslmode=verify-ca needs sslrootcert or ~/.postgresql/root.crt".into()),
        _ => Ok(mode),
    }
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let oldest = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let newest = parameters.choice("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    let versions = [(2, &version::TLS12), (3, &version::TLS13)].into_iter();
    let versions: Vec<_> = versions.filter(|(minor, _)| (oldest..=newest).contains(minor)).map(|it| it.1).collect();
    if versions.is_empty() {
        return Err("ssl_max_protocol_version leaves neither TLSv1.2 nor TLSv1.3".into());
    }
    Ok(versions)
}

fn allowed_methods(parameters: &Parameters) -> Result<Vec<&'static str>, String> {
    let listed = parameters.list("require_auth");
    let forbidden: Option<Vec<_>> = listed.iter().map(|method| method.strip_prefix('!')).collect();
    let named = forbidden.as_ref().unwrap_or(&listed);
    if !named.iter().all(|method| METHODS.contains(method)) {
        return Err(format!("require_auth takes {}, either all or none of them after a '!'", METHODS.join(", ")));
    }
    Ok(METHODS.into_iter().filter(|method| named.contains(method) != forbidden.is_some()).collect())
}

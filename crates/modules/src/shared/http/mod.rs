//! HTTP and HTTPS, with the machine's own certificate authorities.

mod download;
mod query;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Context, Error, Result};
use brine_system::fs::OrCannot;
use brine_value::Value;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Proxy, ProxyProtocol};

pub use self::download::Download;
pub(crate) use self::query::query_arguments;
pub use self::query::{Answer, Query, keep_trying};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a server may stay silent. A slow download that keeps moving has no limit.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);

/// Debian, Alpine and Arch; the RHEL family; SUSE.
const CA_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];

pub fn is_web_address(address: &str) -> bool {
    address.starts_with("http://") || address.starts_with("https://")
}

/// An address fit for a message: without the name and password in it.
pub fn redact(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://").filter(|_| is_web_address(address)) else {
        return address.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    match authority.rfind('@').and_then(|at| rest.get(at..)) {
        Some(from_at) => format!("{scheme}://<redacted>{from_at}"),
        None => address.to_owned(),
    }
}

/// Which servers to believe.
#[derive(Clone, Debug)]
pub enum Trust {
    /// Those that the authorities in this file vouch for, or else the machine's.
    Authorities(Option<PathBuf>),
    Anyone,
}

impl Trust {
    pub fn new(verify_ssl: bool, ca_bundle: Option<PathBuf>) -> Self {
        if verify_ssl { Self::Authorities(ca_bundle) } else { Self::Anyone }
    }

    fn config(&self) -> Result<TlsConfig> {
        let pem = match self {
            Self::Anyone => Vec::new(),
            Self::Authorities(Some(bundle)) => std::fs::read(bundle).or_cannot("read", bundle)?,
            Self::Authorities(None) => {
                let chosen = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
                let mut bundles = chosen.as_deref().into_iter().chain(CA_BUNDLES.map(Path::new));
                bundles.find_map(|bundle| std::fs::read(bundle).ok()).unwrap_or_default()
            }
        };
        let authorities = parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the alternative is too large for the thin"
        )]
        let cryptography = rustls::crypto::ring::default_provider();
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(cryptography))
            .root_certs(RootCerts::Specific(Arc::new(authorities.collect())))
            .disable_verification(matches!(self, Self::Anyone))
            .build())
    }
}

fn agent(context: &Context, trust: &Trust) -> Result<Agent> {
    let config = Config::builder()
        .tls_config(trust.config()?)
        .proxy(proxy(context)?)
        .user_agent(concat!("brine/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(SILENCE_TIMEOUT))
        .timeout_per_write(Some(SILENCE_TIMEOUT))
        .build();
    Ok(Agent::with_parts(config, DefaultConnector::new(), StaticResolver))
}

/// As in Salt, the options name the proxy, and `http_proxy` in the environment does not.
fn proxy(context: &Context) -> Result<Option<Proxy>> {
    let option = |name: &str| context.opts.get(name).filter(|value| value.is_truthy());
    let text = |name| option(name).map(Value::to_string);
    let (Some(host), Some(port)) = (text("proxy_host"), text("proxy_port")) else { return Ok(None) };
    let port = port.parse().map_err(|cause| Error::during("proxy_port is not valid", cause))?;
    let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&host).port(port);
    if let (Some(username), Some(password)) = (text("proxy_username"), text("proxy_password")) {
        proxy = proxy.username(&username).password(&password);
    }
    let exempt = option("no_proxy").and_then(Value::as_list).unwrap_or_default();
    let proxy = exempt.iter().fold(proxy, |proxy, host| proxy.no_proxy(&host.to_string()));
    proxy.build().map(Some).map_err(|cause| Error::during("the proxy's settings are not valid", cause))
}

#[derive(Debug)]
struct StaticResolver;

impl Resolver for StaticResolver {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        const CAPACITY: usize = 16;
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut found = self.empty();
        let addresses = uri.host().map(super::dns::resolve).transpose().map_err(std::io::Error::other)?;
        for address in addresses.unwrap_or_default().into_iter().take(CAPACITY) {
            found.push(SocketAddr::new(address, port));
        }
        if found.is_empty() { Err(ureq::Error::HostNotFound) } else { Ok(found) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_login_is_redacted() {
        assert_eq!(redact("https://me:p@ss@example.org/a@b"), "https://<redacted>@example.org/a@b");
        assert_eq!(redact("https://example.org/a@b"), "https://example.org/a@b");
    }
}

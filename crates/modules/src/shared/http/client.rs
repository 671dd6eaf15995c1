//! Sends a request and follows its redirections, as `curl --location` does.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_functions::{Context, Error, Result, fail};
use brine_tls::{Authorities, Identity, NameRule, Trust, rustls};
use percent_encoding::{CONTROLS, percent_encode};
use ureq::config::Config;
use ureq::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, LOCATION};
use ureq::http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, NextTimeout, TcpConnector};
use ureq::{Agent, Body};

use super::address::Address;
use super::proxy::{self, ForwardingConnector};
use super::tls::TlsConnector;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A server may stay silent for this long. A slow download that keeps moving has no limit.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_REDIRECTIONS: usize = 50;

/// Says which servers to believe, and which certificate to show them.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    pub accepts_anyone: bool,
    /// The authorities in this file or folder replace the machine's.
    pub ca_bundle: Option<PathBuf>,
    /// These are the files of the client's certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug)]
pub struct Client(Agent);

impl Client {
    pub fn new(context: &Context, tls: &Tls) -> Result<Self> {
        let authorities = tls.ca_bundle.clone().map_or(Authorities::System, Authorities::At);
        let trust = Trust { authorities, name_rule: Some(NameRule::Curl), revocation_lists: Vec::new() };
        let trust = (!tls.accepts_anyone).then_some(trust);
        let identity = tls.identity.as_ref().map(|(certificate, key)| Identity::load(certificate, None, key));
        let tls = TlsConnector(Arc::new(brine_tls::client_config(trust, identity.transpose()?, rustls::ALL_VERSIONS)?));
        let config = Config::builder()
            .proxy(proxy::configured(context)?)
            .user_agent(concat!("brine/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT))
            .build();
        let connector = ForwardingConnector.chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
        Ok(Self(Agent::with_parts(config, connector.chain(tls), StaticResolver)))
    }

    /// Any status is an answer. A login or a cookie goes only to the scheme, host and port for which it was given.
    pub fn send(
        &self,
        mut method: Method,
        url: &str,
        mut headers: HeaderMap,
        mut body: Option<&[u8]>,
    ) -> Result<Response<Body>> {
        let mut address = Address::parse(url)?;
        for _ in 0..=MOST_REDIRECTIONS {
            if let Some(login) = &address.login {
                headers.entry(AUTHORIZATION).or_insert(basic_login(login)?);
            }
            let (mut request, ()) = Request::new(()).into_parts();
            (request.method, request.uri, request.headers) = (method.clone(), address.uri.clone(), headers.clone());
            let response = match body {
                Some(body) => self.0.run(Request::from_parts(request, body)),
                None => self.0.run(Request::from_parts(request, ())),
            };
            let response = response.map_err(|cause| self.explain(cause, &address.uri))?;
            let status = response.status().as_u16();
            let location = response.headers().get(LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308));
            let Some(location) = location else { return Ok(response) };
            let next = address.join(&percent_encode(location.as_bytes(), CONTROLS).to_string());
            let next = next.map_err(|error| error.within("cannot follow a redirection"))?;
            if next.origin() != address.origin() {
                [AUTHORIZATION, COOKIE, HOST].iter().for_each(|name| drop(headers.remove(name)));
            }
            if (status == 303 && method != Method::HEAD) || (status < 303 && method == Method::POST) {
                (method, body) = (Method::GET, None);
                [CONTENT_LENGTH, CONTENT_TYPE].iter().for_each(|name| drop(headers.remove(name)));
            }
            address = next;
        }
        fail!("it was redirected more than {MOST_REDIRECTIONS} times")
    }

    fn explain(&self, error: ureq::Error, uri: &Uri) -> Error {
        let proxy = self.0.config().proxy().filter(|proxy| !proxy.is_no_proxy(uri));
        let cause = match error {
            ureq::Error::Io(cause) => match brine_tls::explain(&cause) {
                Some(rejection) => return rejection,
                None => cause.to_string(),
            },
            other => other.to_string(),
        };
        match proxy {
            Some(proxy) => Error::during(format_args!("through the proxy {}:{}", proxy.host(), proxy.port()), cause),
            None => Error::new(cause),
        }
    }
}

/// Returns the `Authorization` header for `name:password`.
pub fn basic_login(login: &[u8]) -> Result<HeaderValue> {
    format!("Basic {}", STANDARD.encode(login)).parse().map_err(|cause| Error::during("the login is not valid", cause))
}

#[derive(Debug)]
struct StaticResolver;

impl Resolver for StaticResolver {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        const CAPACITY: usize = 16;
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut found = self.empty();
        let addresses = uri.host().map(crate::shared::dns::resolve).transpose().map_err(std::io::Error::other)?;
        for address in addresses.unwrap_or_default().into_iter().take(CAPACITY) {
            found.push(SocketAddr::new(address, port));
        }
        if found.is_empty() { Err(ureq::Error::HostNotFound) } else { Ok(found) }
    }
}

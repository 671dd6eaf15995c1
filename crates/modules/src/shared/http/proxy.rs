//! Reads the proxy's settings, and sends `http://` requests to it. ureq itself would ask for a tunnel, which proxies
//! usually allow only to port 443.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_functions::{Context, Error, Result};
use brine_value::Value;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use ureq::{Proxy, ProxyProtocol};

/// As in Salt, the options name the proxy, and `http_proxy` in the environment does not.
pub fn configured(context: &Context) -> Result<Option<Proxy>> {
    let option = |name: &str| context.opts.get(name).filter(|value| value.is_truthy());
    let text = |name| option(name).map(Value::to_string);
    let (Some(host), Some(port)) = (text("proxy_host"), text("proxy_port")) else { return Ok(None) };
    let port = port.parse().map_err(|cause| Error::during("proxy_port is not valid", cause))?;
    let host = host.trim_start_matches("http://").trim_end_matches('/');
    let mut proxy = Proxy::builder(ProxyProtocol::Http).host(host).port(port);
    if let Some(username) = text("proxy_username") {
        proxy = proxy.username(&username).password(&text("proxy_password").unwrap_or_default());
    }
    let exempt = option("no_proxy").map_or(&[][..], |hosts| hosts.as_list().unwrap_or(std::slice::from_ref(hosts)));
    let exempt = exempt.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    let proxy = exempt.split(',').fold(proxy, |proxy, host| proxy.no_proxy(host.trim()));
    proxy.build().map(Some).map_err(|cause| Error::during("the proxy's settings are not valid", cause))
}

/// Each of its connections carries one request, so the agent must keep none.
#[derive(Debug)]
pub struct ForwardingConnector;

impl Connector for ForwardingConnector {
    type Out = Forwarded;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Forwarded>, ureq::Error> {
        let proxy = details.config.proxy().filter(|proxy| !details.needs_tls() && !proxy.is_no_proxy(details.uri));
        let Some(proxy) = proxy else { return Ok(None) };
        let direct = ureq::config::Config::builder().proxy(None).build();
        let to_proxy = ConnectionDetails {
            uri: proxy.uri(),
            addrs: details.resolver.resolve(proxy.uri(), &direct, details.timeout)?,
            config: &direct,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        let login = proxy.username().map(|name| format!("{name}:{}", proxy.password().unwrap_or_default()));
        Ok(Some(Forwarded {
            inner: (details.run_connector)(&to_proxy)?,
            origin: details.uri.authority().map(|server| format!("http://{server}")),
            header: login.map(|login| format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode(login))),
        }))
    }
}

#[derive(Debug)]
pub struct Forwarded {
    inner: Box<dyn Transport>,
    /// This goes before the path in the request line, and is `None` once that has been sent.
    origin: Option<String>,
    header: Option<String>,
}

impl Transport for Forwarded {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else { return self.inner.transmit_output(amount, timeout) };
        let output = self.inner.buffers().output();
        let (room, head) = (output.len(), &output[..amount]);
        let after = |byte| head.iter().position(|&it| it == byte).map_or(amount, |position| position + 1);
        let (line, headers) = head.split_at(after(b'\n'));
        let (method, target) = line.split_at(after(b' ').min(line.len()));
        let header = self.header.take().unwrap_or_default();
        for piece in [method, origin.as_bytes(), target, header.as_bytes(), headers].concat().chunks(room) {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.origin.is_some()
    }
}

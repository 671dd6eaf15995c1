//! Loads the API's certificate and its key.

use std::path::Path;
use std::sync::Arc;

use brine_functions::Result;
use brine_tls::Identity;
use tokio_rustls::TlsAcceptor;

/// Each argument is the path of a PEM file.
pub fn acceptor(certificate: &str, key: &str, issuers: Option<&str>) -> Result<TlsAcceptor> {
    let identity = Identity::load(Path::new(certificate), issuers.map(Path::new), Path::new(key))?;
    Ok(Arc::new(identity.server_config()?).into())
}

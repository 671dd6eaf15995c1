//! Loads the API's certificate and its key.

use std::sync::Arc;

use brine_functions::{Error, Result};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// Each argument is the path of a PEM file.
pub fn acceptor(certificate: &str, key: &str, issuers: Option<&str>) -> Result<TlsAcceptor> {
    let mut chain = Vec::new();
    for file in std::iter::once(certificate).chain(issuers) {
        let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        chain.extend(
            certificates
                .map_err(|cause| Error::during(format_args!("cannot read a certificate from {file}"), cause))?,
        );
    }
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| Error::during(format_args!("cannot read a key from {key}"), cause))?;
    #[allow(deprecated, reason = "the provider with post-quantum key exchange would bring a second crypto library")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private));
    Ok(Arc::new(config.map_err(|cause| Error::during(format_args!("cannot use {certificate} with {key}"), cause))?)
        .into())
}

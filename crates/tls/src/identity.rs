//! Loads the certificate and key with which this side of a connection proves who it is.

use std::path::Path;
use std::sync::Arc;

use brine_error::{Error, Result, fail};
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::certificate::Certificate;
use crate::{provider, trust};

#[derive(Clone, Debug)]
pub struct Identity(pub(crate) Arc<SingleCertAndKey>);

impl Identity {
    /// Reads PEM files. `certificate` may also hold the authorities above it, and the key.
    pub fn load(certificate: &Path, chain: Option<&Path>, key: &Path) -> Result<Self> {
        let mut certificates: Vec<CertificateDer> = trust::read(certificate, "certificate")?;
        certificates.extend(chain.map(|file| trust::read(file, "certificate")).transpose()?.into_iter().flatten());
        let action = format!("cannot read a key from {}", key.display());
        let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| match cause {
            pem::Error::NoItemsFound => Error::during(&action, "it holds none in PEM format and without a passphrase"),
            other => Error::during(&action, other),
        })?;
        let private = provider().key_provider.load_private_key(private).map_err(|_| {
            Error::during(&action, "brine takes RSA keys of 2048 to 4096 bits, P-256, P-384 and Ed25519")
        })?;
        if let (Some(own), Some(public)) = (certificates.first(), private.public_key())
            && Certificate::parse(own).map_err(|error| error.within(certificate.display()))?.public_key.whole
                != &*public
        {
            fail!(
                "cannot use {} with {}: the key belongs to another certificate",
                certificate.display(),
                key.display()
            );
        }
        Ok(Self(Arc::new(CertifiedKey::new(certificates, private).into())))
    }

    /// Returns the settings of a server that asks for no client certificate.
    pub fn server_config(self) -> Result<ServerConfig> {
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|cause| Error::during("cannot set up TLS", cause))?;
        Ok(builder.with_no_client_auth().with_cert_resolver(self.0))
    }
}

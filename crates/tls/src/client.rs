//! Connects this crate's checks to a rustls client.

use std::io;
use std::sync::Arc;

use brine_error::{Error, Result};
use ring::digest::{SHA256, SHA384, SHA512, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime, alg_id};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};

use crate::certificate::Certificate;
use crate::encoding::Signed;
use crate::signature::{self, Outcome};
use crate::{Identity, Trust, provider};

/// Returns a client's settings. Without `trust` any certificate will do, provided that the server has its key.
pub fn client_config(
    trust: Option<Trust>,
    identity: Option<Identity>,
    versions: &[&'static rustls::SupportedProtocolVersion],
) -> Result<ClientConfig> {
    let provider = provider();
    let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
    let builder = builder.map_err(|cause| Error::during("cannot set up TLS", cause))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(identity.0),
        None => builder.with_no_client_auth(),
    })
}

/// Says in plain words why TLS failed. Returns `None` if the connection under it failed.
pub fn explain(error: &io::Error) -> Option<Error> {
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::Other(reason)) => Error::new(reason.0.to_string()),
        rustls::Error::InvalidMessage(_) => Error::new("the server does not answer in TLS"),
        other => Error::during("the TLS handshake failed", other),
    })
}

/// Returns `tls-server-end-point` of RFC 5929: the certificate's hash, by the function that its signature uses.
pub fn channel_binding(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let algorithm = Signed::parse(certificate).ok()?.algorithm.content();
    let is_among = |ids: &[alg_id::AlgorithmIdentifier]| ids.iter().any(|id| **id == *algorithm);
    let function = if is_among(&[alg_id::ED25519, alg_id::ED448]) {
        return None;
    } else if is_among(&[alg_id::RSA_PKCS1_SHA384, alg_id::RSA_PSS_SHA384, alg_id::ECDSA_SHA384]) {
        &SHA384
    } else if is_among(&[alg_id::RSA_PKCS1_SHA512, alg_id::RSA_PSS_SHA512, alg_id::ECDSA_SHA512]) {
        &SHA512
    } else {
        &SHA256
    };
    Some(digest(function, certificate).as_ref().to_vec())
}

#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

fn rejection(reason: Error) -> rustls::Error {
    CertificateError::Other(OtherError(Arc::new(reason))).into()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trust) = &self.trust {
            trust.verify(&[std::slice::from_ref(own), others].concat(), &host.to_str(), now).map_err(rejection)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = Certificate::parse(certificate).map_err(rejection)?.public_key;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        match signature::check(schemes.flat_map(|(_, all)| all.iter().copied()), key, message, signed.signature()) {
            Outcome::Valid => Ok(HandshakeSignatureValid::assertion()),
            Outcome::Invalid | Outcome::Unsupported => Err(unproved_key()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = SubjectPublicKeyInfoDer::from(Certificate::parse(certificate).map_err(rejection)?.public_key.whole);
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
            .map_err(|_| unproved_key())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn unproved_key() -> rustls::Error {
    rejection(Error::new("the server did not prove that it has its certificate's key, or the key is under 2048 bits"))
}

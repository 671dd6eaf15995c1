//! TLS settings for rustls that accept the certificates which OpenSSL accepts.
//!
//! rustls's own verifier follows the rules for public web sites. It rejects what people make for their own servers:
//! X.509 v1, a self-signed authority that serves as the leaf, and a name that is only in the subject's CN. This crate
//! checks chains by the wider rules of RFC 5280, and leaves all cryptography to rustls and ring.

mod certificate;
mod chain;
mod client;
mod encoding;
mod identity;
mod names;
mod revocation;
mod signature;
mod trust;

use std::sync::Arc;

pub use rustls;
use rustls::crypto::CryptoProvider;

pub use self::client::{channel_binding, client_config, explain};
pub use self::identity::Identity;
pub use self::names::NameRule;
pub use self::trust::{Authorities, Trust};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is too large for the thin")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[cfg(test)]
mod tests;

//! Checks signatures with the algorithms of the cryptography provider.

use rustls::pki_types::SignatureVerificationAlgorithm;

use crate::encoding::{Item, Signed};

pub type Algorithm = &'static dyn SignatureVerificationAlgorithm;

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Valid,
    Invalid,
    /// No algorithm fits the kind of key and signature.
    Unsupported,
}

/// Checks `signature` with the first of `algorithms` that fits `public_key`, which is a `SubjectPublicKeyInfo`.
pub fn check(
    mut algorithms: impl Iterator<Item = Algorithm>,
    public_key: Item<'_>,
    message: &[u8],
    signature: &[u8],
) -> Outcome {
    let Ok([kind, key]) = public_key.exactly() else { return Outcome::Invalid };
    let Some(algorithm) = algorithms.find(|algorithm| *algorithm.public_key_alg_id() == *kind.content()) else {
        return Outcome::Unsupported;
    };
    let is_valid = key.bits().is_ok_and(|key| algorithm.verify_signature(key, message, signature).is_ok());
    if is_valid { Outcome::Valid } else { Outcome::Invalid }
}

/// Checks the signature of a certificate or a revocation list.
pub fn check_signed(signed: &Signed<'_>, public_key: Item<'_>) -> Outcome {
    let all = crate::provider().signature_verification_algorithms.all.iter().copied();
    let named = all.clone().filter(|algorithm| *algorithm.signature_alg_id() == *signed.algorithm.content());
    // A known algorithm that does not fit the key means that some other key has signed.
    let is_known = |kind: Item<'_>| all.clone().any(|algorithm| *algorithm.public_key_alg_id() == *kind.content());
    match check(named.clone(), public_key, signed.body.whole, signed.signature) {
        Outcome::Unsupported if named.count() > 0 && public_key.exactly().is_ok_and(|[kind, _]| is_known(kind)) => {
            Outcome::Invalid
        }
        outcome => outcome,
    }
}

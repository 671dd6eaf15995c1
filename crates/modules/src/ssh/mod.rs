//! OpenSSH's files of public keys.

pub mod authorized;
mod file;
mod functions;
pub mod known;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use brine_functions::{Result, fail};

use crate::shared::checksum::Algorithm;

pub use self::file::KeyFile;

fn decode(key: &str) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(key).ok().filter(|blob| !blob.is_empty())
}

/// In Salt's form: pairs of hexadecimal digits between colons.
fn fingerprint(key: &str, algorithm: Algorithm) -> String {
    let digits = decode(key)
        .and_then(|blob| algorithm.of_stream(blob.as_slice()).ok())
        .map(|sum| sum.to_string())
        .unwrap_or_default();
    digits.as_bytes().chunks(2).map(String::from_utf8_lossy).collect::<Vec<_>>().join(":")
}

fn is_key_type(word: &str) -> bool {
    let rest = word.strip_prefix("sk-").unwrap_or(word);
    ["ssh-", "ecdsa-", "rsa-sha2-"].iter().any(|start| rest.starts_with(start))
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "@.-".contains(c))
}

/// A key type's full name, from that or one of Salt's short ones.
pub fn key_type(name: &str) -> Result<&str> {
    Ok(match name {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        _ if is_key_type(name) => name,
        _ => fail!("'{name}' is not a type of SSH key"),
    })
}

fn require_key(key: &str) -> Result<()> {
    if decode(key).is_none() {
        fail!("'{key}' is not a public key in base64");
    }
    Ok(())
}

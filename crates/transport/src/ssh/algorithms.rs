//! Applies OpenSSH's lists of algorithms to those that the built-in client has.

use std::borrow::Cow;

use russh::keys::Algorithm;
use russh::{Preferred, cipher, kex, mac};

use super::known_hosts::matches;

/// Holds each list as OpenSSH spells it: whole, or starting with `+`, `-` or `^`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Algorithms {
    pub kex: Option<String>,
    pub host_key: Option<String>,
    pub cipher: Option<String>,
    pub mac: Option<String>,
    pub user_key: Option<String>,
    pub authority: Option<String>,
}

const NIST_CURVES: [kex::Name; 3] = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];
const SNTRUP: [kex::Name; 2] = [kex::SNTRUP761X25519_SHA512, kex::SNTRUP761X25519_SHA512_OPENSSH];
const SHA1_MACS: [mac::Name; 2] = [mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

// As in OpenSSH, these are offered only if a list names them.
const OLD_KEX: [kex::Name; 3] = [kex::DH_G14_SHA1, kex::DH_GEX_SHA1, kex::DH_G1_SHA1];
const OLD_CIPHERS: [cipher::Name; 3] = [cipher::AES_256_CBC, cipher::AES_192_CBC, cipher::AES_128_CBC];
const SHA1_RSA: Algorithm = Algorithm::Rsa { hash: None };

impl Algorithms {
    pub fn preferred(&self) -> Preferred {
        let all = Preferred::DEFAULT;
        // These are not methods but flags, among them the one that defeats the Terrapin attack.
        let (flags, methods): (Vec<_>, Vec<_>) = all.kex.iter().copied().chain(NIST_CURVES).partition(is_flag);
        let mut methods = select(&methods, &OLD_KEX, self.kex.as_deref()).into_owned();
        // Making an sntrup761 key costs the master more than the rest of a login, so only old methods come after it.
        methods.sort_by_key(|name| (OLD_KEX.contains(name), SNTRUP.contains(name)));
        let keys: Vec<_> = all.key.iter().filter(|key| **key != SHA1_RSA).cloned().collect();
        Preferred {
            kex: [methods, flags].concat().into(),
            key: select(&keys, &[SHA1_RSA], self.host_key.as_deref()),
            cipher: select(&fastest_first(&all.cipher), &OLD_CIPHERS, self.cipher.as_deref()),
            mac: select(&[&*all.mac, &SHA1_MACS].concat(), &[], self.mac.as_deref()),
            ..Preferred::DEFAULT
        }
    }

    /// Tells whether each list leaves something to offer.
    pub fn are_usable(&self) -> bool {
        let Preferred { kex, key, cipher, mac, .. } = self.preferred();
        !kex.iter().all(is_flag) && !key.is_empty() && !cipher.is_empty() && !mac.is_empty()
    }

    /// Tells whether `PubkeyAcceptedAlgorithms` allows a login with the algorithm `name`.
    pub fn allows_user_key(&self, name: &str) -> bool {
        !select(&[name.to_owned()], &[], self.user_key.as_deref()).is_empty()
    }

    /// Tells whether `CASignatureAlgorithms` allows a certificate to be signed with `algorithm`.
    pub fn allows_authority(&self, algorithm: Algorithm) -> bool {
        let (list, is_old) = (self.authority.as_deref(), [SHA1_RSA, Algorithm::Dsa].contains(&algorithm));
        !if is_old { select(&[], &[algorithm], list) } else { select(&[algorithm], &[], list) }.is_empty()
    }
}

fn is_flag(name: &kex::Name) -> bool {
    ["ext-info", "kex-strict"].iter().any(|flag| name.as_ref().starts_with(flag))
}

/// With a processor's help, AES-GCM costs sshd and us a fraction of what ChaCha20 does.
fn fastest_first(ciphers: &[cipher::Name]) -> Vec<cipher::Name> {
    let mut ciphers = [ciphers, &[cipher::AES_128_GCM]].concat();
    if has_aes_instructions() {
        ciphers.sort_by_key(|name| ![cipher::AES_256_GCM, cipher::AES_128_GCM].contains(name));
    }
    ciphers
}

fn has_aes_instructions() -> bool {
    cfg_select! {
        target_arch = "x86_64" => std::arch::is_x86_feature_detected!("aes"),
        target_arch = "aarch64" => std::arch::is_aarch64_feature_detected!("aes"),
        _ => false,
    }
}

fn select<T: AsRef<str> + Clone>(usual: &[T], old: &[T], list: Option<&str>) -> Cow<'static, [T]> {
    let list = list.unwrap_or("+");
    let patterns = list.trim_start_matches(['+', '-', '^']);
    let rank = |name: &T| patterns.split(',').position(|pattern| matches(pattern, name.as_ref()));
    let mut chosen: Vec<T> = usual.iter().chain(old.iter().filter(|name| rank(name).is_some())).cloned().collect();
    match list.chars().next() {
        Some('+') => {}
        Some('-') => chosen.retain(|name| rank(name).is_none()),
        Some('^') => chosen.sort_by_key(|name| rank(name).unwrap_or(usize::MAX)),
        _ => {
            chosen.retain(|name| rank(name).is_some());
            chosen.sort_by_key(rank);
        }
    }
    chosen.into()
}

#[cfg(test)]
mod tests {
    use super::select;

    #[test]
    fn lists_replace_remove_add_or_promote() {
        let chosen = |list| select(&["a1", "a2", "b"], &["old"], Some(list)).join(",");
        assert_eq!(["b,x,a*", "-a*", "^b", "+x"].map(chosen), ["b,a1,a2", "b", "b,a1,a2", "a1,a2,b"]);
        assert_eq!(["old,b", "-old", "^old", "+old"].map(chosen), ["old,b", "a1,a2,b", "old,a1,a2,b", "a1,a2,b,old"]);
    }
}

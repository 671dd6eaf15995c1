//! OpenSSH's lists of algorithms, applied to those that we have.

use std::borrow::Cow;

use russh::{Preferred, cipher, kex};

use super::known_hosts::matches;

/// Each as OpenSSH spells it: a whole list, or one that starts with `+`, `-` or `^`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Algorithms {
    pub kex: Option<String>,
    pub host_key: Option<String>,
    pub cipher: Option<String>,
    pub mac: Option<String>,
}

const NIST_CURVES: [kex::Name; 3] = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];

impl Algorithms {
    pub fn preferred(&self) -> Preferred {
        let all = Preferred::DEFAULT;
        // These are not methods but flags, among them the one that defeats the Terrapin attack.
        let is_flag = |name: &kex::Name| ["ext-info", "kex-strict"].iter().any(|flag| name.as_ref().starts_with(flag));
        let (flags, methods): (Vec<_>, Vec<_>) = all.kex.iter().copied().chain(NIST_CURVES).partition(is_flag);
        Preferred {
            kex: [&*select(&methods, self.kex.as_deref()), &flags].concat().into(),
            key: select(&all.key, self.host_key.as_deref()),
            cipher: select(&fastest_first(&all.cipher), self.cipher.as_deref()),
            mac: select(&all.mac, self.mac.as_deref()),
            ..Preferred::DEFAULT
        }
    }

    /// Whether each list leaves something to offer.
    pub fn are_usable(&self) -> bool {
        let Preferred { kex, key, cipher, mac, .. } = self.preferred();
        let has_method = kex.first().is_some_and(|name| !name.as_ref().starts_with("ext-info"));
        has_method && !key.is_empty() && !cipher.is_empty() && !mac.is_empty()
    }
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

/// All that we have is on by default, so `+` has nothing to add.
fn select<T: AsRef<str> + Clone>(all: &[T], list: Option<&str>) -> Cow<'static, [T]> {
    let list = list.unwrap_or("+");
    let patterns = list.trim_start_matches(['+', '-', '^']);
    let rank = |name: &T| patterns.split(',').position(|pattern| matches(pattern, name.as_ref()));
    let mut chosen = all.to_vec();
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
    fn lists_replace_remove_or_promote() {
        let chosen = |list| select(&["a1", "a2", "b"], Some(list)).join(",");
        assert_eq!(["b,x,a*", "-a*", "^b", "+x"].map(chosen), ["b,a1,a2", "b", "b,a1,a2", "a1,a2,b"]);
    }
}

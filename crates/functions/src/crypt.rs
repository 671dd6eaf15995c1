//! Password hashes as `crypt(3)` writes them. The `sha-crypt` crate computes them, but its own text form cannot carry
//! a given salt.

use std::str::FromStr;

use sha_crypt::{Params, sha256_crypt, sha512_crypt};

use crate::{Error, Result, fail};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;
/// This is libxcrypt's limit. The work grows with the square of the length.
const MAX_PASSWORD: usize = 511;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Sha256 = 5,
    Sha512 = 6,
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "sha256" => Ok(Self::Sha256),
            "sha512" => Ok(Self::Sha512),
            _ => fail!("the algorithm '{name}' is not supported: brine has sha512 and sha256"),
        }
    }
}

impl Scheme {
    /// Hashes a password, with a random salt unless one is given.
    pub fn hash(self, password: &str, salt: Option<&str>) -> Result<String> {
        let salt = salt.map_or_else(random_salt, |salt| Ok(salt.chars().take(SALT_LENGTH).collect()))?;
        if !salt.bytes().all(|byte| byte.is_ascii_graphic() && !br"$:;*!\".contains(&byte)) {
            fail!("a password's salt has to be printable ASCII, without any of $ : ; * ! \\");
        }
        if password.len() > MAX_PASSWORD {
            fail!("the password is longer than {MAX_PASSWORD} bytes");
        }
        Ok(format!("${}${salt}${}", self as u8, self.digest(password, &salt, Params::default())))
    }

    /// The digest's thirds are interleaved, and each group of three starts one place further round.
    fn digest(self, password: &str, salt: &str, rounds: Params) -> String {
        let (digest, turn) = match self {
            Self::Sha256 => (sha256_crypt(password.as_bytes(), salt.as_bytes(), rounds).to_vec(), 2),
            Self::Sha512 => (sha512_crypt(password.as_bytes(), salt.as_bytes(), rounds).to_vec(), 1),
        };
        let third = digest.len() / 3;
        let group = |start: usize| (0..3).map(|place| digest[start + (place + start * turn) % 3 * third]).collect();
        let remainder = digest[third * 3..].iter().rev().copied().collect();
        (0..third).map(group).chain([remainder]).flat_map(encode).collect()
    }
}

/// Six bits to a character, the lowest first.
fn encode(bytes: Vec<u8>) -> impl Iterator<Item = char> {
    let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | usize::from(byte));
    (0..=bytes.len()).map(move |place| char::from(ALPHABET[bits >> (6 * place) & 63]))
}

/// Returns random text that is fit to be a salt.
pub fn random_salt() -> Result<String> {
    let mut bytes = [0; SALT_LENGTH];
    getrandom::fill(&mut bytes).map_err(|cause| Error::during("cannot get random bytes", cause))?;
    Ok(bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte & 63)])).collect())
}

/// Returns whether `hash` was made from `password`. A hash of any other scheme counts as another password's.
pub fn is_hash_of(hash: &str, password: &str) -> bool {
    let custom = |rounds: &str| Params::new(rounds.strip_prefix("rounds=")?.parse().ok()?).ok();
    let (id, rounds, salt, digest) = match hash.split('$').collect::<Vec<_>>()[..] {
        ["", id, salt, digest] => (id, Some(Params::default()), salt, digest),
        ["", id, rounds, salt, digest] => (id, custom(rounds), salt, digest),
        _ => return false,
    };
    let scheme = [Scheme::Sha256, Scheme::Sha512].into_iter().find(|&scheme| (scheme as u8).to_string() == id);
    password.len() <= MAX_PASSWORD
        && scheme.zip(rounds).is_some_and(|(scheme, rounds)| scheme.digest(password, salt, rounds) == digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_of_the_c_library() {
        let sha512 = "$6$pepper$xyQ1kjRtDgKbPrHWGylioF3Wxuh9RZ6XlSPKVzTEcSF.eUdXLyoUQNwSH0Nz0YfXNkyrJ6klzAH.GzRA3oyRl.";
        assert_eq!(Scheme::Sha512.hash("tide", Some("pepper")).unwrap(), sha512);
        assert!(is_hash_of("$5$rounds=1000$pepper$4wMpkFHFgi0FQvpxThmqpQMNDm/rpxyPnZRVSCpGs4B", "tide"));
        assert!(!is_hash_of(sha512, "ebb") && !is_hash_of("!", "tide"));
    }

    #[test]
    fn each_new_hash_has_its_own_salt() {
        let [first, second] = [(); 2].map(|()| Scheme::Sha512.hash("tide", None).unwrap());
        assert!(first != second && is_hash_of(&first, "tide"));
    }
}

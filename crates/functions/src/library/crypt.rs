//! Password hashes in the format of `crypt(3)`. `sha_crypt` writes that format only with salts of its own encoding.

use sha_crypt::{Params, sha256_crypt, sha512_crypt};

use crate::{Result, fail};

pub const ALPHABET: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
pub const MAX_SALT: usize = 16;
/// libxcrypt's limit. The work grows with the square of the length.
const MAX_PASSWORD: usize = 511;

pub fn hash(algorithm: &str, password: &str, salt: &str) -> Result<String> {
    if !salt.chars().all(|c| c.is_ascii_graphic() && !"$:;*!\\".contains(c)) {
        fail!("the salt {salt:?} has a character that a password hash cannot hold");
    }
    if password.len() > MAX_PASSWORD {
        fail!("the password is longer than {MAX_PASSWORD} bytes");
    }
    let (password, salt) = (password.as_bytes(), salt.get(..MAX_SALT).unwrap_or(salt));
    let (id, digest) = match algorithm {
        "sha256" => (5, encode(&sha256_crypt(password, salt.as_bytes(), Params::default()), <[u8]>::rotate_left)),
        "sha512" => (6, encode(&sha512_crypt(password, salt.as_bytes(), Params::default()), <[u8]>::rotate_right)),
        _ => fail!("the algorithm '{algorithm}' is not supported: brine has sha512 and sha256"),
    };
    Ok(format!("${id}${salt}${digest}"))
}

/// Each group takes a byte from each third of the digest, turned one step further than the group before.
fn encode(digest: &[u8], rotate: fn(&mut [u8], usize)) -> String {
    let third = digest.len() / 3;
    let groups = (0..third).map(|index| {
        let mut group = [2, 1, 0].map(|part| digest[part * third + index]).to_vec();
        rotate(&mut group, index % 3);
        group
    });
    let letters = |group: Vec<u8>| {
        let bits = group.iter().rev().fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        (0..=group.len()).map(move |place| char::from(ALPHABET.as_bytes()[bits >> (6 * place) & 0x3f]))
    };
    groups.chain([digest[3 * third..].to_vec()]).flat_map(letters).collect()
}

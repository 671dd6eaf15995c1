//! The ways in which password files store a password.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_functions::{Result, fail};
use md5::Md5;
use sha_crypt::{PasswordVerifier, ShaCrypt};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

/// In a time that tells nothing of either, not even its length.
pub fn are_equal(one: &str, other: &str) -> bool {
    Sha256::digest(one).as_slice().ct_eq(Sha256::digest(other).as_slice()).into()
}

pub fn digest(kind: &str, password: &str) -> Result<String> {
    Ok(match kind {
        "plaintext" => password.to_owned(),
        "md5" => hex::encode(Md5::digest(password)),
        "sha256" => hex::encode(Sha256::digest(password)),
        "sha512" => hex::encode(Sha512::digest(password)),
        _ => fail!("^hashtype: expected plaintext, md5, sha256 or sha512, found '{kind}'"),
    })
}

/// `None` for a hash of another kind. It is never taken for plain text, or the hash itself would log in.
pub fn verify_htpasswd(password: &str, stored: &str) -> Option<bool> {
    if let Some(hash) = stored.strip_prefix("{SHA}") {
        return Some(are_equal(&STANDARD.encode(Sha1::digest(password)), hash));
    }
    let (kind, rest) = stored.strip_prefix('$')?.split_once('$')?;
    match kind {
        "2a" | "2b" | "2y" => bcrypt::verify(password, stored).ok(),
        "5" | "6" => Some(ShaCrypt::default().verify_password(password.as_bytes(), stored).is_ok()),
        "1" | "apr1" => {
            let (salt, hash) = rest.split_once('$')?;
            Some(are_equal(&md5_crypt(password.as_bytes(), &format!("${kind}$"), salt), hash))
        }
        _ => None,
    }
}

/// What `htpasswd` writes by default. No well-kept crate has Apache's variant, which differs only in `magic`.
fn md5_crypt(password: &[u8], magic: &str, salt: &str) -> String {
    const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let md5 = |parts: &[&[u8]]| Md5::digest(parts.concat());
    let salt = salt.as_bytes();
    let filler: Vec<u8> = md5(&[password, salt, password]).iter().copied().cycle().take(password.len()).collect();
    let length_bits = std::iter::successors(Some(password.len()), |rest| Some(rest >> 1)).take_while(|&rest| rest > 0);
    let marks: Vec<u8> = length_bits.map(|rest| if rest & 1 == 1 { 0 } else { password[0] }).collect();
    let mut sum = md5(&[password, magic.as_bytes(), salt, &filler, &marks]);
    for round in 0..1000 {
        let (first, last) = if round % 2 == 1 { (password, &sum[..]) } else { (&sum[..], password) };
        sum = md5(&[first, if round % 3 == 0 { &[] } else { salt }, if round % 7 == 0 { &[] } else { password }, last]);
    }
    let groups: [&[usize]; 6] = [&[0, 6, 12], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]];
    let letters = |group: &[usize]| {
        let bits = group.iter().fold(0, |bits, &position| bits << 8 | usize::from(sum[position]));
        (0..=group.len()).map(move |letter| char::from(ALPHABET[bits >> (6 * letter) & 63]))
    };
    groups.into_iter().flat_map(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Apache's `htpasswd` and `openssl passwd -1` made these from "pässword of more than 16 bytes".
    const HASHES: [&str; 6] = [
        "$apr1$QTwIzhwM$LsBNGKEkWF4Uy4LJTWHTc1",
        "$2y$04$og7Ij6Z07JgmzMY4A69DY.yZlTyZuL8YIE/3BDsUQXgVCabS35Zry",
        "{SHA}umlmNHB0ApmC9dyIBd1ueyY8C9o=",
        "$5$q6F4kqA0xFDRGZf3$.3Yn4Tj9cR8SjEXAxtzLveyjTgPUVawAlTNemHjWciD",
        "$6$SV7mUWmB6lswCCpb$It4V54qBTORq1/AocVRrTmKwFxCazWNGzStOfLC.CbNMOr2SRP3WBt6hGsZhXGD5/JjiO83V3io0dz9GKg0id/",
        "$1$jaJc5tJ2$TbccMKzJAljKmgccm9fkn.",
    ];

    #[test]
    fn each_kind_takes_its_password_alone() {
        for hash in HASHES {
            assert_eq!(verify_htpasswd("pässword of more than 16 bytes", hash), Some(true), "{hash}");
            for wrong in ["pässword of more than 16 bytez", "", hash] {
                assert_eq!(verify_htpasswd(wrong, hash), Some(false), "{hash}");
            }
        }
        assert_eq!(verify_htpasswd("plain", "plain"), None);
    }
}

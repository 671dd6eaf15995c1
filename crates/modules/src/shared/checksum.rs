//! Digests of files, and the ways in which users write them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use brine_functions::arguments::FromArgument;
use brine_functions::{Error, Result};
use brine_system::fs::OrCannot;
use brine_value::Value;
use sha2::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Each with its name, and the length of its digests in hexadecimal.
const ALGORITHMS: [(Algorithm, &str, usize); 6] = [
    (Algorithm::Md5, "md5", 32),
    (Algorithm::Sha1, "sha1", 40),
    (Algorithm::Sha224, "sha224", 56),
    (Algorithm::Sha256, "sha256", 64),
    (Algorithm::Sha384, "sha384", 96),
    (Algorithm::Sha512, "sha512", 128),
];

impl FromArgument for Algorithm {
    fn from_argument(value: Value) -> Result<Self> {
        let given = String::from_argument(value)?;
        let known = ALGORITHMS.iter().find(|(_, name, _)| given.eq_ignore_ascii_case(name));
        known.map(|known| known.0).ok_or_else(|| Error::new(format!("brine does not support the hash '{given}'")))
    }
}

impl Algorithm {
    pub fn of_file(self, path: &Path) -> Result<Checksum> {
        File::open(path).and_then(|file| self.of_stream(file)).or_cannot("read", path)
    }

    pub fn of_stream(self, stream: impl Read) -> io::Result<Checksum> {
        let digest = match self {
            Self::Md5 => digest::<md5::Md5>(stream),
            Self::Sha1 => digest::<sha1::Sha1>(stream),
            Self::Sha224 => digest::<sha2::Sha224>(stream),
            Self::Sha256 => digest::<sha2::Sha256>(stream),
            Self::Sha384 => digest::<sha2::Sha384>(stream),
            Self::Sha512 => digest::<sha2::Sha512>(stream),
        };
        Ok(Checksum::new(self, &digest?))
    }
}

fn digest<D: Digest>(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let (mut digest, mut buffer) = (D::new(), [0; 32 << 10]);
    loop {
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(digest.finalize().to_vec()),
            Ok(count) => digest.update(&buffer[..count]),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
}

/// It prints as its hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    digits: String,
}

impl Checksum {
    pub fn new(algorithm: Algorithm, digest: &[u8]) -> Self {
        Self { algorithm, digits: hex::encode(digest) }
    }

    /// Reads `sha256=digits`, `sha256:digits` or the digits alone.
    pub fn parse(text: &str) -> Option<Self> {
        let (label, digits) = text.trim().split_once(['=', ':']).unwrap_or(("", text.trim()));
        let &(algorithm, name, _) = ALGORITHMS.iter().find(|(_, _, length)| *length == digits.len())?;
        let is_valid = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_valid && (label.is_empty() || label.eq_ignore_ascii_case(name)))
            .then(|| Self { algorithm, digits: digits.to_ascii_lowercase() })
    }

    /// Finds a file's digest in the output of `sha256sum` or its kin, by the first of `names` that is listed. A list
    /// of one digest needs no name.
    pub fn in_list(list: &str, names: &[&str]) -> Option<Self> {
        let words = |line| str::split(line, [' ', '\t', '(', ')', '*', '\r']);
        let entries: Vec<_> =
            list.lines().filter_map(|line| Some((line, words(line).find_map(Self::parse)?))).collect();
        let is_for = |line, name: &str| words(line).any(|word| word == name || word.rsplit('/').next() == Some(name));
        let named = names.iter().find_map(|name| entries.iter().find(|(line, _)| is_for(line, name)));
        named.or(entries.first().filter(|_| entries.len() == 1)).map(|(_, checksum)| checksum.clone())
    }

    pub fn matches_file(&self, path: &Path) -> Result<bool> {
        Ok(self.algorithm.of_file(path)? == *self)
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_MD5: &str = "d41d8cd98f00b204e9800998ecf8427e";

    #[test]
    fn a_label_has_to_fit_the_digits() {
        let empty = Algorithm::Md5.of_file(Path::new("/dev/null")).ok();
        assert_eq!(Checksum::parse(&format!("MD5={}", EMPTY_MD5.to_uppercase())), empty);
        assert_eq!(Checksum::parse(&format!("sha1={EMPTY_MD5}")), None);
    }

    #[test]
    fn a_list_of_several_needs_the_name() {
        let list = format!("{} *dist/a.tar\nMD5 (b.tar) = {EMPTY_MD5}\n", "0".repeat(32));
        assert_eq!(Checksum::in_list(&list, &["c.tar", "b.tar"]).unwrap().to_string(), EMPTY_MD5);
        assert_eq!(Checksum::in_list(&list, &["a.tar"]).unwrap().to_string(), "0".repeat(32));
        assert_eq!(Checksum::in_list(&list, &["tar"]), None);
    }
}

//! The lines of `known_hosts`. OpenSSH's own programs match and hash the names in them.

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use brine_functions::{Error, Result};
use brine_system::Reader;
use brine_system::accounts::User;
use brine_system::fs::{self, OrCannot};
use brine_system::process::Command;
use brine_value::{Map, map};
use sha2::{Digest, Sha256};

use super::{KeyFile, decode, fingerprint, is_key_type, key_type, require_key};
use crate::shared::checksum::Algorithm;
use crate::shared::settings::{self, require_word};

pub fn open(user: Option<User>, config: Option<&str>) -> Result<KeyFile> {
    let usual = if user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
    KeyFile::open(user, config.filter(|config| !config.is_empty()).unwrap_or(usual))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub hosts: String,
    pub kind: String,
    pub key: String,
}

impl Entry {
    /// `None` also for a line that revokes a key or names an authority.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let entry = Self { hosts: words.next()?, kind: words.next()?, key: words.next()? };
        Some(entry).filter(|entry| !entry.hosts.starts_with(['#', '@']) && is_key_type(&entry.kind))
    }

    /// `wanted` is in Salt's form, or OpenSSH's `SHA256:...`.
    pub fn has_fingerprint(&self, wanted: &str, algorithm: Algorithm) -> bool {
        match wanted.strip_prefix("SHA256:") {
            Some(digest) => {
                decode(&self.key).is_some_and(|key| BASE64_STANDARD_NO_PAD.encode(Sha256::digest(key)) == digest)
            }
            None => fingerprint(&self.key, algorithm).eq_ignore_ascii_case(wanted),
        }
    }

    pub fn describe(&self, algorithm: Option<Algorithm>) -> Map {
        let mut entry = map! { "hostname" => &self.hosts, "key" => &self.key, "enc" => &self.kind };
        entry.extend(algorithm.map(|algorithm| ("fingerprint".into(), fingerprint(&self.key, algorithm).into())));
        entry
    }

    pub fn hashed(&self, reader: &Reader) -> Result<Self> {
        let folder = tempfile::tempdir().or_cannot("write in", &std::env::temp_dir())?;
        let path = folder.path().join("known_hosts");
        #[allow(clippy::disallowed_methods, reason = "the folder is temporary")]
        std::fs::write(&path, format!("{self}\n")).or_cannot("write", &path)?;
        Command::new("ssh-keygen").args(["-H", "-f"]).arg(&path).read(reader)?;
        Self::parse(&settings::read(path)?).ok_or_else(|| Error::new(format!("ssh-keygen cannot hash {}", self.hosts)))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {}", self.hosts, self.kind, self.key)
    }
}

pub struct Server {
    host: String,
    port: Option<u16>,
}

impl Server {
    pub fn new(host: &str, port: Option<u16>) -> Result<Self> {
        require_word("host name", host)?;
        Ok(Self { host: host.to_owned(), port: port.filter(|&port| port != 22) })
    }

    fn pattern(&self) -> String {
        self.port.map_or_else(|| self.host.clone(), |port| format!("[{}]:{port}", self.host))
    }

    pub fn entry(&self, kind: &str, key: &str) -> Result<Entry> {
        require_key(key)?;
        Ok(Entry { hosts: self.pattern(), kind: key_type(kind)?.to_owned(), key: key.to_owned() })
    }

    /// Its entries in a file, each with the number of its line.
    pub fn stored(&self, reader: &Reader, path: &Path) -> Result<Vec<(usize, Entry)>> {
        if fs::stat(path)?.is_none() {
            return Ok(Vec::new());
        }
        let search = Command::new("ssh-keygen").args(["-F", &self.pattern(), "-f"]).arg(path);
        Ok(parse_found(&search.read_accepting(reader, &[1])?))
    }

    /// Asks the server for its keys. One that does not answer has none.
    pub fn scan(&self, reader: &Reader, kind: Option<&str>, hashed: bool, timeout: u32) -> Result<Vec<Entry>> {
        let command =
            Command::new("ssh-keyscan").option("-p", self.port).option("-t", kind).option("-T", Some(timeout));
        let output = command.flags([(hashed, "-H")]).arg(&self.host).query(reader)?;
        let mut entries: Vec<_> = output.stdout_text().lines().filter_map(Entry::parse).collect();
        entries.sort_by(|left, right| left.kind.cmp(&right.kind));
        Ok(entries)
    }
}

/// `ssh-keygen -F` puts "# Host x found: line 3" above each line.
fn parse_found(listing: &str) -> Vec<(usize, Entry)> {
    let found = |(note, line): (&str, &str)| {
        let number = note.strip_prefix('#')?.rsplit_once(" line ")?.1.trim().parse().ok()?;
        Some((number, Entry::parse(line)?))
    };
    listing.lines().zip(listing.lines().skip(1)).filter_map(found).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn revocations_and_authorities_are_not_a_hosts_keys() {
        let listing =
            "# Host a found: line 2 REVOKED\n@revoked a ssh-rsa REVG\n# Host a found: line 7 \na,b ssh-rsa QUJD note";
        assert_eq!(parse_found(listing), [(7, Entry::parse("a,b ssh-rsa QUJD").unwrap())]);
    }

    #[test]
    fn a_fingerprint_comes_in_either_form() {
        let entry = Entry::parse("a ssh-rsa YWJj").unwrap();
        assert!(entry.has_fingerprint("90:01:50:98:3c:d2:4f:b0:d6:96:3f:7d:28:e1:7f:72", Algorithm::Md5));
        assert!(entry.has_fingerprint("SHA256:ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0", Algorithm::Md5));
        assert!(!entry.has_fingerprint("90:01", Algorithm::Md5));
    }
}

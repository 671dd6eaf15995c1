//! Passwords as PostgreSQL stores them. They are hashed here, so that the server's log never sees one.

use super::{Server, text};
use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use brine_functions::arguments::FromArgument;
use brine_functions::{Error, Result, fail};
use brine_value::Value;
use ring::{hmac, pbkdf2, rand};
use sha2::{Digest, Sha256};

const SCRAM: &str = "SCRAM-SHA-256$";
const ROUNDS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hashing {
    Md5,
    Scram,
    /// The server's `password_encryption`.
    Unspecified,
}

impl FromArgument for Hashing {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        match (value.as_bool(), value.as_str()) {
            (_, Some("md5")) => Ok(Self::Md5),
            (_, Some("scram-sha-256")) => Ok(Self::Scram),
            (Some(_), _) => Ok(Self::Unspecified),
            _ => fail!("expected 'scram-sha-256', 'md5' or a boolean"),
        }
    }
}

impl Hashing {
    /// Returns the method for a new password.
    pub fn on(self, server: &Server) -> Result<Self> {
        if self != Self::Unspecified {
            return Ok(self);
        }
        let row = server.row("SELECT current_setting('password_encryption') AS method")?;
        // Before version 10 the setting is `on`, and there is only md5.
        Ok(if row.is_some_and(|row| ["md5", "on", "off"].contains(&text(&row, "method"))) {
            Self::Md5
        } else {
            Self::Scram
        })
    }

    /// What to give the server for `password`, which may be a hash already.
    pub fn hash(self, role: &str, password: &str) -> Result<String> {
        match self {
            Self::Md5 if !is_hash(password) => md5(role, password),
            Self::Scram if !is_hash(password) => {
                let salt = rand::generate::<[u8; 16]>(&rand::SystemRandom::new());
                Ok(scram(password, &salt.map_err(|_| Error::new("there is no source of randomness"))?.expose(), ROUNDS))
            }
            _ => Ok(password.into()),
        }
    }

    pub fn matches(self, role: &str, password: &str, stored: &str) -> Result<bool> {
        Ok(match scram_parameters(stored) {
            _ if is_hash(password) => password == stored,
            Some((salt, rounds)) => self != Self::Md5 && scram(password, &salt, rounds) == stored,
            None => self != Self::Scram && md5(role, password)? == stored,
        })
    }
}

fn is_hash(password: &str) -> bool {
    let is_md5 = |digits: &str| digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    password.starts_with(SCRAM) || password.strip_prefix("md5").is_some_and(is_md5)
}

fn md5(role: &str, password: &str) -> Result<String> {
    Ok(format!("md5{}", brine_jinja::digest("md5", [password, role].concat().as_bytes())?))
}

fn scram_parameters(stored: &str) -> Option<(Vec<u8>, NonZeroU32)> {
    let (rounds, salt) = stored.strip_prefix(SCRAM)?.split_once('$')?.0.split_once(':')?;
    Some((BASE64.decode(salt).ok()?, rounds.parse().ok()?))
}

fn scram(password: &str, salt: &[u8], rounds: NonZeroU32) -> String {
    // Clients normalise a password if they can, and otherwise take its bytes.
    let password = stringprep::saslprep(password).unwrap_or(password.into());
    let mut salted = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, salt, password.as_bytes(), &mut salted);
    let key = |purpose: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &salted), purpose.as_bytes());
    let (stored_key, server_key) = (BASE64.encode(Sha256::digest(key("Client Key"))), BASE64.encode(key("Server Key")));
    format!("{SCRAM}{rounds}:{}${stored_key}:{server_key}", BASE64.encode(salt))
}

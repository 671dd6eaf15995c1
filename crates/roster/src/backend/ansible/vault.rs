//! Decrypts Ansible's vaults, of the formats 1.1 and 1.2.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;

use ctr::cipher::{KeyIvInit, StreamCipher};
use ring::{hmac, pbkdf2};

use crate::keys::Checked;
use crate::{Error, Place, text};

const MARK: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

pub(super) fn is_mentioned(text: &str) -> bool {
    text.contains(MARK)
}

pub(super) struct Vault {
    password: Option<String>,
    /// Many hosts share a value, and deriving its key is slow by design.
    decrypted: RefCell<HashMap<String, Checked<String>>>,
    opened_files: RefCell<HashSet<String>>,
}

impl Vault {
    pub fn new(password: Option<String>) -> Self {
        Self { password, decrypted: RefCell::default(), opened_files: RefCell::default() }
    }

    /// Returns the text of a file, decrypted if the whole of it is a vault.
    pub fn open_file<'a>(&self, text: &'a str, source: &Place) -> Result<Cow<'a, str>, Error> {
        if !text.starts_with(MARK) {
            return Ok(text.into());
        }
        self.opened_files.borrow_mut().insert(source.source().to_owned());
        Ok(self.decrypt(text).map_err(|problem| source.error(problem))?.into())
    }

    pub fn is_in_encrypted_file(&self, place: &Place) -> bool {
        self.opened_files.borrow().contains(place.source())
    }

    pub fn decrypt(&self, vault: &str) -> Checked<String> {
        let password = self.password.as_ref().ok_or(
            "it is encrypted; name the file with its password in roster_vault_password_file \
             or ANSIBLE_VAULT_PASSWORD_FILE",
        )?;
        self.decrypted.borrow_mut().entry(vault.to_owned()).or_insert_with(|| decrypt(vault, password)).clone()
    }
}

fn decrypt(vault: &str, password: &str) -> Checked<String> {
    let damaged = || "the vault is damaged".to_owned();
    let (header, body) = vault.trim_start().split_once(char::is_whitespace).ok_or_else(damaged)?;
    if !matches!(header.split(';').collect::<Vec<_>>()[..], [_, "1.1" | "1.2", "AES256", ..]) {
        return Err("brine reads only vaults of the formats 1.1 and 1.2, with AES256".into());
    }
    let body = hex::decode(body.split_whitespace().collect::<String>()).map_err(|_| damaged())?;
    let parts: Vec<_> = body.split(|&byte| byte == b'\n').map_while(|part| hex::decode(part).ok()).collect();
    let [salt, signature, mut content] = parts.try_into().map_err(|_| damaged())?;

    let mut keys = [0; 80];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut keys);
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &keys[32..64]), &content, &signature)
        .map_err(|_| "the password does not open this vault")?;
    let mut cipher = ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&keys[..32], &keys[64..]).map_err(|_| damaged())?;
    cipher.apply_keystream(&mut content);
    let padding = content.last().map_or(0, |&length| usize::from(length));
    content.truncate(content.len().checked_sub(padding).ok_or_else(damaged)?);
    text::decode(content, &Place::named("")).map_err(|error| error.problem)
}

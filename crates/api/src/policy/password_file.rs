//! The `file` back end: an htpasswd file, or a text file of fields. It is read for each login and each token.

use brine_functions::render::decode;
use brine_functions::{Args, Arguments, Error, Result, arguments, fail};
use brine_value::Map;

use super::hashes;

arguments! {
    pub struct PasswordFile {
        filename: String,
        filetype: String = "text".into(),
        hashtype: String = "plaintext".into(),
        field_separator: String = ":".into(),
        username_field: usize = 1,
        password_field: usize = 2,
    }
}

impl PasswordFile {
    /// `options` are the back end's keys that start with `^`, without it.
    pub fn new(options: Map) -> Result<Self> {
        let file = Self::bind(Args::named(options))?;
        if !["text", "htpasswd"].contains(&file.filetype.as_str()) {
            fail!("^filetype: expected htpasswd or text, found '{}'", file.filetype);
        }
        if file.username_field == 0 || file.password_field == 0 || file.field_separator.is_empty() {
            fail!("fields are counted from 1, and need a separator");
        }
        hashes::digest(&file.hashtype, "")?;
        file.entries(true).map(|_| file)
    }

    /// Returns each user's name and what is stored for them.
    fn entries(&self, warns: bool) -> Result<Vec<(String, String)>> {
        let content = std::fs::read(&self.filename)
            .map_err(|cause| Error::during(format_args!("cannot read {}", self.filename), cause))?;
        // The fault would quote the line.
        let source =
            decode(&self.filename, &content).map_err(|_| Error::new(format!("{} is not UTF-8 text", self.filename)))?;
        let mut entries = Vec::new();
        for (line, number) in
            source.text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..)
        {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let field = |position: usize| line.split(&self.field_separator).nth(position - 1).map(str::to_owned);
            match field(self.username_field).zip(field(self.password_field)) {
                Some(entry) => entries.push(entry),
                None if warns => tracing::warn!("{}:{number}: this line has no name and password", self.filename),
                None => {}
            }
        }
        Ok(entries)
    }

    pub fn stored_password(&self, user: &str) -> Result<Option<String>> {
        Ok(self.entries(false)?.into_iter().find(|(name, _)| name == user).map(|(_, stored)| stored))
    }

    pub fn verify(&self, user: &str, password: &str) -> Result<bool> {
        let entries = self.entries(true)?;
        let own = entries.iter().find(|(name, _)| name == user);
        // Someone else's hash is checked for an unknown user, so that the time taken does not tell who exists.
        let Some((name, stored)) = own.or(entries.first()) else { return Ok(false) };
        let is_right = if self.filetype == "htpasswd" {
            hashes::verify_htpasswd(password, stored).unwrap_or_else(|| {
                tracing::warn!(
                    "{}: the hash of {name} is of no kind that brine takes; use `htpasswd -B`",
                    self.filename
                );
                false
            })
        } else {
            hashes::are_equal(&hashes::digest(&self.hashtype, password)?, stored)
        };
        Ok(is_right && own.is_some())
    }
}

//! Recognises a host's questions, and decides whether sudo gets the password.

use crate::{Error, Launch};

/// Gives sudo the password at most once.
pub(crate) struct SudoPassword<'a> {
    launch: &'a Launch,
    is_host_trusted: bool,
    pub was_given: bool,
}

impl<'a> SudoPassword<'a> {
    pub fn new(launch: &'a Launch, is_host_trusted: bool) -> Self {
        Self { launch, is_host_trusted, was_given: false }
    }

    /// Returns the line that answers sudo's prompt.
    pub fn answer(&mut self) -> Result<String, Error> {
        let password = self.launch.password.as_ref().ok_or(Error::SudoNeedsPassword)?.expose();
        if !self.is_host_trusted {
            return Err(Error::SudoPasswordWithheld);
        }
        if std::mem::replace(&mut self.was_given, true) || password.contains(['\n', '\r']) {
            return Err(Error::SudoWrongPassword);
        }
        Ok(format!("{password}\n"))
    }
}

/// Tells whether sshd has said that it runs `passwd` in place of the command. PAM's words vary, and sshd's do not.
pub(crate) fn says_password_expired(said: &[u8]) -> bool {
    const WARNING: &[u8] = b"WARNING: Your password has expired.";
    said.windows(WARNING.len()).any(|window| window == WARNING)
}

/// Tells whether a line that has not ended asks for a password or for consent. A report of progress can look like any
/// other question, and must not be taken for one.
pub(crate) fn is_question(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line).to_lowercase();
    let asks = ["passw", "passphrase", "y/n", "yes/no"].iter().any(|word| line.contains(word));
    asks && line.trim_end().ends_with([':', '?', ']', ')'])
}

#[cfg(test)]
mod tests {
    use super::is_question;

    #[test]
    fn progress_is_no_question() {
        for line in ["Current password: ", "Do you want to continue? [Y/n] ", "Enter passphrase for key 'a':"] {
            assert!(is_question(line.as_bytes()), "{line}");
        }
        for line in ["", "Unpacking: ", "Hashing the password...", "[ 40%]"] {
            assert!(!is_question(line.as_bytes()), "{line}");
        }
    }
}

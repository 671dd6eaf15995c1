use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use crate::Value;

const PERMISSION_BITS: u32 = 0o7777;

/// Permission bits. They print as Salt reports them: `0644`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(u32);

impl Mode {
    pub const fn new(bits: u32) -> Self {
        Self(bits & PERMISSION_BITS)
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self::new(metadata.mode())
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// Reads octal digits, in any of the spellings that trees use.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().trim_matches(['"', '\'']);
        let bits = u32::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8).ok()?;
        (bits <= PERMISSION_BITS).then_some(Self(bits))
    }

    /// The matching mode for a folder: whoever has any access can also enter.
    #[must_use]
    pub fn for_folder(self) -> Self {
        let classes = [0o700, 0o070, 0o007].into_iter().filter(|class| self.0 & class != 0);
        Self(classes.fold(self.0 & 0o777, |bits, class| bits | (class & 0o111)))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:04o}", self.0)
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        mode.to_string().into()
    }
}

impl From<Mode> for std::fs::Permissions {
    fn from(mode: Mode) -> Self {
        std::os::unix::fs::PermissionsExt::from_mode(mode.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_octal_in_any_spelling() {
        for given in ["640", "0640", "0o640", "'00640'"] {
            assert_eq!(Mode::parse(given), Some(Mode(0o640)));
        }
        for given in ["688", "u+x", "17777", "-1", ""] {
            assert!(Mode::parse(given).is_none());
        }
        assert_eq!(Mode(0o2640).for_folder().to_string(), "0750");
    }
}

use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::Value;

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

    /// What a new file gets if nobody says otherwise.
    pub fn for_new_file() -> Self {
        // Asking by system call means setting it, which other threads would feel.
        let status = super::read_or_empty("/proc/thread-self/status");
        let umask = status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
        Self(0o666 & !umask.unwrap_or(0o022))
    }

    /// The matching mode for a folder: whoever has any access can also enter.
    #[must_use]
    pub fn for_folder(self) -> Self {
        let classes = [0o700, 0o070, 0o007].into_iter().filter(|class| self.0 & class != 0);
        Self(classes.fold(self.0 & 0o777, |bits, class| bits | (class & 0o111)))
    }
}

/// The digits are octal, whether YAML made a number or a string of them.
impl FromArgument for Mode {
    fn from_argument(value: Value) -> Result<Self> {
        let text = String::from_argument(value)?;
        let digits = text.trim().trim_matches(['"', '\'']);
        match u32::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8) {
            Ok(bits) if bits <= PERMISSION_BITS => Ok(Self(bits)),
            _ => fail!("'{text}' is not an octal mode such as 0644"),
        }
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
        for given in [Value::from(640), "640".into(), "0640".into(), "0o640".into(), "'00640'".into()] {
            assert_eq!(Mode::from_argument(given), Ok(Mode(0o640)));
        }
        for given in [Value::from(688), "u+x".into(), 17777.into(), (-1).into(), "".into()] {
            assert!(Mode::from_argument(given).is_err());
        }
        assert_eq!(Mode(0o2640).for_folder().to_string(), "0750");
    }
}

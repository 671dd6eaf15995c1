//! The text encodings that an argument can name.

use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Ascii,
    Latin1,
}

impl FromArgument for Encoding {
    fn from_argument(value: Value) -> Result<Self> {
        let name = String::from_argument(value)?;
        Ok(match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Self::Utf8,
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "latin" | "iso88591" => Self::Latin1,
            _ => fail!("brine does not support the encoding '{name}', only utf-8, ascii and latin-1"),
        })
    }
}

impl Encoding {
    /// What is not valid becomes U+FFFD.
    pub fn decode(self, data: &[u8]) -> String {
        match self {
            Self::Utf8 => String::from_utf8_lossy(data).into_owned(),
            Self::Ascii => data.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { '\u{fffd}' }).collect(),
            Self::Latin1 => data.iter().copied().map(char::from).collect(),
        }
    }
}

//! The text encodings that an argument can name.

use brine_functions::arguments::FromArgument;
use brine_functions::{Error, Result, fail};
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

/// What to do with a character that an encoding lacks: Python's `errors`.
#[derive(Clone, Copy, Debug, Default)]
pub enum Unencodable {
    #[default]
    Strict,
    Ignore,
    Replace,
}

impl FromArgument for Unencodable {
    fn from_argument(value: Value) -> Result<Self> {
        Ok(match String::from_argument(value)?.as_str() {
            "strict" => Self::Strict,
            "ignore" => Self::Ignore,
            "replace" => Self::Replace,
            other => fail!("brine supports strict, ignore and replace, but not '{other}'"),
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

    pub fn encode(self, text: String, unencodable: Unencodable) -> Result<Vec<u8>> {
        let (name, highest) = match self {
            Self::Utf8 => return Ok(text.into_bytes()),
            Self::Ascii => ("ascii", 0x7f),
            Self::Latin1 => ("latin-1", 0xff),
        };
        let encode = |c: char| match (u8::try_from(c).ok().filter(|&byte| byte <= highest), unencodable) {
            (Some(byte), _) => Some(Ok(byte)),
            (None, Unencodable::Ignore) => None,
            (None, Unencodable::Replace) => Some(Ok(b'?')),
            (None, Unencodable::Strict) => Some(Err(Error::new(format!("{name} has no character '{c}'")))),
        };
        text.chars().filter_map(encode).collect()
    }
}

use super::Table;
use crate::error::bail;
use crate::limits::check_text;
use crate::object::Optional;
use crate::{Args, Object, Result};

pub(super) const METHODS: &Table<Object> = &[("decode", decode), ("hex", to_hex)];

pub(crate) fn hex(data: &[u8]) -> String {
    data.iter().flat_map(|byte| [byte >> 4, byte & 15]).filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn to_hex(bytes: &Object, args: Args) -> Result<Object> {
    let (separator, data) = (args.optional("sep")?, bytes.need_bytes()?);
    let separator = separator.str_or("")?;
    check_text(data.len().saturating_mul(2 + separator.len()))?;
    Ok(data.chunks(1).flat_map(|byte| [separator.to_owned(), hex(byte)]).skip(1).collect::<String>().into())
}

struct Codec {
    /// The last character of a one-byte encoding; `None` for UTF-8.
    last: Option<char>,
    errors: String,
}

impl Codec {
    fn from_args(args: Args) -> Result<Self> {
        let ([], [encoding, errors]) = args.bind([], ["encoding", "errors"])?;
        let last = match encoding.str_or("utf-8")?.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => None,
            "ascii" | "usascii" => Some('\x7f'),
            "latin1" | "iso88591" => Some('\u{ff}'),
            _ => bail!("the encoding '{}' is not supported; utf-8, ascii and latin-1 are", encoding.str_or("")?),
        };
        Ok(Self { last, errors: errors.str_or("strict")?.to_owned() })
    }

    /// What stands in for something that the encoding cannot hold.
    fn substitute(&self, replacement: char) -> Result<Option<char>> {
        match self.errors.as_str() {
            "ignore" => Ok(None),
            "replace" => Ok(Some(replacement)),
            _ => bail!("the data does not fit this encoding"),
        }
    }

    fn restrict(&self, text: &str, last: char, replacement: char) -> Result<String> {
        text.chars()
            .filter_map(|c| if c <= last { Some(Ok(c)) } else { self.substitute(replacement).transpose() })
            .collect()
    }
}

pub(crate) fn encode(text: &str, args: Args) -> Result<Object> {
    let codec = Codec::from_args(args)?;
    Ok(match codec.last {
        None => Object::bytes(text.as_bytes()),
        Some(last) => Object::Bytes(codec.restrict(text, last, '?')?.into()),
    })
}

fn decode(bytes: &Object, args: Args) -> Result<Object> {
    let codec = Codec::from_args(args)?;
    if let (Some(last), Object::Bytes(characters)) = (codec.last, bytes) {
        return codec.restrict(characters, last, char::REPLACEMENT_CHARACTER).map(Object::from);
    }
    let mut text = String::new();
    for chunk in bytes.need_bytes()?.utf8_chunks() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            text.extend(codec.substitute(char::REPLACEMENT_CHARACTER)?);
        }
    }
    Ok(text.into())
}

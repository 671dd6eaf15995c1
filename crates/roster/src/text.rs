//! Text as people save and type it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Error, Place};

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let place = Place::file(path);
    decode(fs::read(path).map_err(|error| place.error(format!("cannot read the roster: {error}")))?, &place)
}

/// UTF-8 or UTF-16, without its byte-order mark and with line feeds for line ends.
pub(crate) fn decode(bytes: Vec<u8>, place: &Place) -> Result<String, Error> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok();
        text.filter(|_| rest.is_empty()).ok_or_else(|| place.error("the text is damaged UTF-16; save it as UTF-8"))
    };
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
            place.at(valid.filter(|&&byte| byte == b'\n').count() + 1).error("the text is not UTF-8; save it as UTF-8")
        })?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// The lines that are neither blank nor a `#` comment, trimmed, each with its place.
pub(crate) fn content_lines<'a>(text: &'a str, source: &'a Place) -> impl Iterator<Item = (&'a str, Place)> {
    let lines = text.lines().map(str::trim).zip(1..);
    lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| (line, source.at(number)))
}

pub(crate) fn between_commas(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

pub(crate) fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The names in a folder in order, without hidden files and editors' backups.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>, Error> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<Result<Vec<_>, _>>()
    });
    let mut names = names.map_err(|error| Place::file(folder).error(format!("cannot list the folder: {error}")))?;
    names.retain(|name| !name.starts_with('.') && !name.ends_with('~'));
    names.sort();
    Ok(names)
}

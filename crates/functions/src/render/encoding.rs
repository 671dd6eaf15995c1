//! From a file's bytes to its text.

use std::sync::Arc;

use crate::{Fault, FaultKind, Place, Source};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text of a file, with no byte order mark and with Unix line ends.
pub fn decode(name: &str, content: &[u8]) -> Result<Arc<Source>, Fault> {
    if is_utf16(content) {
        return Err(Place::named(name)
            .fault("the file is saved as UTF-16")
            .with_hint("save it as UTF-8")
            .of_kind(FaultKind::Syntax));
    }
    let source = |text: &str| {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).replace("\r\n", "\n");
        Arc::new(Source { name: name.to_owned(), text })
    };
    str::from_utf8(content).map(source).map_err(|error| {
        let line = 1 + content.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n').count();
        let place = Place::new(source(&String::from_utf8_lossy(content)), line);
        place.fault("the text is not valid UTF-8").with_hint("save the file as UTF-8").of_kind(FaultKind::Syntax)
    })
}

/// The mark that `content` starts with, or nothing.
pub fn byte_order_mark(content: &[u8]) -> &'static [u8] {
    if content.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK.as_bytes() } else { &[] }
}

/// Whether a file among templates, such as an image, is to be left alone. Text in another encoding that has Jinja's
/// tags in it is not: it would reach the host unrendered.
pub fn is_binary(content: &[u8]) -> bool {
    if str::from_utf8(content).is_ok() && !is_utf16(content) {
        return false;
    }
    let is_text = !content.contains(&0) || matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let letters = || content.iter().filter(|&&byte| byte != 0);
    !(is_text && letters().zip(letters().skip(1)).any(|pair| matches!(pair, (b'{', b'{' | b'%'))))
}

/// Without its mark, UTF-16 can be valid UTF-8; the zero beside its first letter gives it away.
fn is_utf16(content: &[u8]) -> bool {
    matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] | [1..=0x7f, 0, ..])
}

//! From a file's bytes to its text.

use std::sync::Arc;

use crate::{Fault, Place, Source};

pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of a file, with no byte order mark and with Unix line ends.
pub fn decode(name: &str, content: &[u8]) -> Result<Arc<Source>, Fault> {
    // Without its mark, UTF-16 can be valid UTF-8; the zero beside its first letter gives it away.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] | [1..=0x7f, 0, ..] = content {
        return Err(Place::named(name).fault("the file is saved as UTF-16").with_hint("save it as UTF-8"));
    }
    let source = |text: &str| {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).replace("\r\n", "\n");
        Arc::new(Source { name: name.to_owned(), text })
    };
    str::from_utf8(content).map(source).map_err(|error| {
        let line = 1 + content.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n').count();
        let place = Place::new(source(&String::from_utf8_lossy(content)), line);
        place.fault("the text is not valid UTF-8").with_hint("save the file as UTF-8")
    })
}

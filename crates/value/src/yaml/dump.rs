use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::libyaml::{Emitter, Piece};
use super::scalar;
use crate::{Value, repr, sorted_entries};

/// Which lists and mappings are written in brackets: PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    Always,
    #[default]
    Never,
    /// Those that hold only scalars.
    Innermost,
}

/// The options of PyYAML's `dump`, with the defaults that Salt gives them.
#[derive(Clone, Debug)]
pub struct Style {
    pub flow: Flow,
    pub sort_keys: bool,
    pub allow_unicode: bool,
    pub indent: u8,
    /// Where long lines fold. A negative width folds none.
    pub width: i32,
}

impl Default for Style {
    fn default() -> Self {
        Self { flow: Flow::Never, sort_keys: true, allow_unicode: true, indent: 2, width: 80 }
    }
}

/// One document, ending in a newline.
pub fn dump(value: &Value, style: &Style) -> String {
    let mut out = Vec::new();
    let mut emitter = Emitter::begin(&mut out, style);
    write(&mut emitter, value, style);
    emitter.finish();
    String::from_utf8_lossy(&out).into_owned()
}

fn write(emitter: &mut Emitter<'_>, value: &Value, style: &Style) {
    let mut plain = |text: &str| emitter.write(Piece::Scalar { text, plain: true });
    match value {
        Value::Null => plain("null"),
        Value::Bool(flag) => plain(&flag.to_string()),
        Value::Int(number) => plain(&number.to_string()),
        Value::Float(number) => plain(&float(*number)),
        Value::Str(text) => emitter.write(Piece::Scalar { text, plain: !scalar::needs_quotes(text) }),
        Value::Bytes(data) => {
            // 57 bytes make MIME's line of 76 characters.
            let base64: String = data.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect();
            emitter.write(Piece::Binary { base64: &base64 });
        }
        Value::List(items) => {
            emitter.write(Piece::SequenceStart { flow: is_flow(style.flow, items.iter()) });
            items.iter().for_each(|item| write(emitter, item, style));
            emitter.write(Piece::SequenceEnd);
        }
        Value::Map(map) => {
            emitter.write(Piece::MappingStart { flow: is_flow(style.flow, map.values()) });
            for (key, item) in sorted_entries(map, style.sort_keys) {
                write(emitter, key, style);
                write(emitter, item, style);
            }
            emitter.write(Piece::MappingEnd);
        }
    }
}

fn is_flow<'a>(flow: Flow, mut members: impl Iterator<Item = &'a Value>) -> bool {
    let is_nested = |member| matches!(member, &Value::List(_) | &Value::Map(_) | &Value::Bytes(_));
    flow == Flow::Always || (flow == Flow::Innermost && !members.any(is_nested))
}

fn float(number: f64) -> String {
    match repr::float(number) {
        text if !number.is_finite() => text.replace("inf", ".inf").replace("nan", ".nan"),
        // Without a dot, YAML 1.1 would read `1e+17` as a string.
        text if !text.contains('.') => text.replace('e', ".0e"),
        text => text,
    }
}

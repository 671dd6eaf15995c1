//! Data printed as Python prints it. Trees print values bare into YAML and read them back, so the exact text matters.

use std::fmt::{self, Display, Write};

use crate::Value;

/// Python's `str(value)`: a string as it is, and anything else as its [`repr`].
impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) => out.pad(text),
            other => out.pad(&repr(other)),
        }
    }
}

/// Python's `type(value).__name__`.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
    }
}

/// Python's `repr(value)`.
pub fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => float(*number),
        Value::Str(text) => string(text),
        Value::Bytes(data) => bytes(data),
        Value::List(items) => format!("[{}]", items.iter().map(repr).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let entries: Vec<_> = map.iter().map(|(key, item)| format!("{}: {}", repr(key), repr(item))).collect();
            format!("{{{}}}", entries.join(", "))
        }
    }
}

/// The shortest digits that read back as `number`, with an exponent outside 1e-4 to 1e16.
pub fn float(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    let scientific = format!("{number:e}");
    let Some((digits, Ok(exponent))) = scientific.split_once('e').map(|(digits, e)| (digits, e.parse::<i32>())) else {
        return scientific;
    };
    if !(-4..16).contains(&exponent) {
        format!("{digits}e{exponent:+03}")
    } else if number.fract() == 0.0 {
        format!("{number:.1}")
    } else {
        number.to_string()
    }
}

/// A string in quotes, with what cannot be seen escaped.
pub fn string(text: &str) -> String {
    quoted(String::new(), text.chars(), is_printable)
}

pub fn bytes(data: &[u8]) -> String {
    quoted("b".into(), data.iter().map(|&byte| char::from(byte)), |c| matches!(c, ' '..='~'))
}

/// Python's `str.isprintable` for one character. Unassigned code points count as printable.
pub fn is_printable(c: char) -> bool {
    let invisible = matches!(c,
        '\u{ad}' | '\u{600}'..='\u{605}' | '\u{61c}' | '\u{6dd}' | '\u{70f}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}'
        | '\u{fff0}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e00ff}' | '\u{f0000}'..);
    c == ' ' || !(c.is_control() || c.is_whitespace() || invisible)
}

fn quoted(mut out: String, chars: impl Iterator<Item = char> + Clone, printable: fn(char) -> bool) -> String {
    let has = |wanted| chars.clone().any(|c| c == wanted);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    out.push(quote);
    for c in chars {
        // Writing to a string cannot fail.
        let _ = match c {
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            _ if c == quote || c == '\\' => write!(out, "\\{c}"),
            _ if printable(c) => out.write_char(c),
            '\0'..='\u{ff}' => write!(out, "\\x{:02x}", u32::from(c)),
            '\u{100}'..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(c)),
            _ => write!(out, "\\U{:08x}", u32::from(c)),
        };
    }
    out.push(quote);
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn floats_switch_to_exponents_where_python_does() {
        let printed = [1.0, -0.0, 0.1 + 0.2, 1e15, 1e16, 1.5e300, 1e-4, 1e-5, f64::NEG_INFINITY].map(float);
        let wanted = "1.0 -0.0 0.30000000000000004 1000000000000000.0 1e+16 1.5e+300 0.0001 1e-05 -inf";
        assert_eq!(printed.join(" "), wanted);
    }

    #[test]
    fn strings_choose_their_quotes() {
        let printed = ["it's", "\"'", "a\\\n\u{1b}\u{a0}\u{202e}é"].map(string);
        assert_eq!(printed, [r#""it's""#, r#"'"\''"#, r"'a\\\n\x1b\xa0\u202eé'"]);
    }

    #[test]
    fn containers_print_their_items_as_reprs() {
        let value = Value::from(map! { "a" => vec![Value::Null, true.into(), Value::Bytes(vec![65, 200])], 1 => "b" });
        assert_eq!(value.to_string(), r"{'a': [None, True, b'A\xc8'], 1: 'b'}");
    }
}

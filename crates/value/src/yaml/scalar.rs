//! The type of an unquoted scalar.

use crate::Value;

/// The value that `text` stands for without quotes, or `None` if it is simply a string.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        _ => integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float)),
    }
}

/// Whether a string needs quotes to be read as a string, by Salt or by any other YAML 1.1 reader.
pub fn needs_quotes(text: &str) -> bool {
    let unsigned = split_sign(text).1;
    let is_huge_integer = !unsigned.starts_with('0') && is_number(unsigned, 10);
    resolve(text).is_some() || is_huge_integer || is_timestamp(text) || ["<<", "="].contains(&text)
}

fn split_sign(text: &str) -> (i8, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Digits and underscores, or nothing.
fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_number(text: &str, radix: u32) -> bool {
    text.starts_with(|c: char| c.is_digit(radix)) && is_digits(text, radix)
}

fn digits_value(text: &str, radix: u32) -> Option<i128> {
    is_digits(text, radix).then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

/// An integer too large for 128 bits stays a string, which prints the same.
fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = split_sign(text);
    let magnitude = if let Some(binary) = digits.strip_prefix("0b") {
        digits_value(binary, 2)?
    } else if let Some(hexadecimal) = digits.strip_prefix("0x") {
        digits_value(hexadecimal, 16)?
    } else if digits.starts_with('0') {
        // Salt reads unsigned octal digits as decimal, so that `mode: 0644` keeps its digits.
        let radix = if digits.len() == text.len() { 10 } else { 8 };
        is_digits(digits, 8).then(|| digits_value(digits, radix))??
    } else {
        sexagesimal(digits)?
    };
    Some(i128::from(sign) * magnitude)
}

/// A decimal number, or one in base 60 such as `12:30`.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = parts.next().filter(|first| is_number(first, 10))?;
    parts.try_fold(digits_value(first, 10)?, |total, part| {
        let is_short = matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
        total.checked_mul(60)?.checked_add(digits_value(part, 10).filter(|_| is_short)?)
    })
}

fn float(text: &str) -> Option<f64> {
    let (sign, unsigned) = split_sign(text);
    let has_sign = unsigned.len() != text.len();
    let magnitude = match unsigned {
        ".inf" | ".Inf" | ".INF" => f64::INFINITY,
        ".nan" | ".NaN" | ".NAN" if !has_sign => f64::NAN,
        _ => {
            let (whole, rest) = unsigned.split_once('.')?;
            if whole.contains(':') {
                let fraction: f64 =
                    is_digits(rest, 10).then(|| format!("0.{}", rest.replace('_', "")).parse().ok())??;
                sexagesimal(whole)? as f64 + fraction
            } else {
                // YAML 1.1 wants both a dot and a signed exponent: `1e3` and `1.0e3` are strings.
                let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
                let starts_well =
                    if whole.is_empty() { !has_sign && is_number(fraction, 10) } else { is_number(whole, 10) };
                let ends_well = is_digits(fraction, 10) && exponent.starts_with(['+', '-']) && !exponent.contains('_');
                (starts_well && ends_well).then(|| unsigned.replace('_', "").parse().ok())??
            }
        }
    };
    Some(f64::from(sign) * magnitude)
}

fn is_timestamp(text: &str) -> bool {
    let has_shape = |text: &str, separator: char, widths: [(usize, usize); 3]| {
        let parts: Vec<_> = text.split(separator).collect();
        let fits = |(part, (least, most)): (&&str, (usize, usize))| {
            (least..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        parts.len() == 3 && parts.iter().zip(widths).all(fits)
    };
    let Some((date, time)) = text.split_once(['T', 't', ' ', '\t']) else {
        return has_shape(text, '-', [(4, 4), (2, 2), (2, 2)]);
    };
    let time = time.trim_start();
    let (clock, rest) = time.split_at(time.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(time.len()));
    has_shape(date, '-', [(4, 4), (1, 2), (1, 2)])
        && has_shape(clock, ':', [(1, 2), (2, 2), (2, 2)])
        && rest.chars().all(|c| c.is_ascii_digit() || ".Z+-: \t".contains(c))
}

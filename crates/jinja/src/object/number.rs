//! Python's `int(...)` and `float(...)`.

use crate::Result;
use crate::error::bail;

/// `int(text, base)`. Base 0 reads the base from the prefix.
pub(crate) fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == radix || base == 0)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((&unsigned, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix) || digits.starts_with(['+', '-']) || digits.split('_').any(str::is_empty) {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    i128::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}

/// `float(text)`.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let text = text.trim();
    let is_digit = |c: char| c.is_ascii_digit();
    let between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(between_digits).then(|| text.replace('_', "").parse().ok())?
}

/// `int(number)`.
pub(crate) fn truncate(number: f64) -> Result<i128> {
    if number.is_nan() || number.abs() >= i128::MAX as f64 {
        bail!("{} does not fit in an integer of 128 bits", brine_value::repr::float(number));
    }
    Ok(number as i128)
}

//! How one value is laid out: Python's format specification, which `%` also maps onto.

use brine_value::repr;

use super::Cursor;
use crate::error::bail;
use crate::{Object, Result};

/// A float has no more significant decimals than this.
const MAX_FLOAT_PRECISION: usize = 1100;

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub zero_padded: bool,
    pub width: usize,
    pub separator: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let mut cursor = Cursor(text);
        let has_fill = text.chars().nth(1).is_some_and(|c| "<>^=".contains(c));
        let spec = Self {
            fill: cursor.next_if(|_| has_fill),
            align: cursor.next_of("<>^="),
            sign: cursor.next_of("+- "),
            alternate: cursor.next_of("#").is_some(),
            zero_padded: cursor.next_of("0").is_some(),
            width: cursor.size()?.unwrap_or(0),
            separator: cursor.next_of(",_"),
            precision: if cursor.next_of(".").is_some() { cursor.size()? } else { None },
            kind: cursor.next_if(|_| true),
        };
        if !cursor.0.is_empty() {
            bail!("bad format specification {}", repr::string(text));
        }
        Ok(spec)
    }

    pub fn apply(&self, value: &Object) -> Result<String> {
        match (value.defined()?, value.as_int(), self.kind) {
            (Object::Str(text), _, None | Some('s')) => Ok(self.text(text)),
            (_, Some(_), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X' | 'c')) if self.precision.is_some() => {
                bail!("an integer's format cannot have a precision")
            }
            (_, Some(number), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X' | 'c')) => self.integer(number),
            (_, _, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%'))
                if let Some(number) = value.as_number() =>
            {
                self.float(number)
            }
            (_, _, Some(kind)) => bail!("cannot format {} as '{kind}'", value.kind()),
            (_, _, None) => bail!("{} takes no format specification; put '!s' before it", value.kind()),
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.pad("", &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(), '<')
    }

    pub fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.kind {
            Some('c') => match u32::try_from(number).ok().and_then(char::from_u32) {
                Some(c) => return Ok(self.pad("", &c.to_string(), '>')),
                None => bail!("{number} is not the code of a character"),
            },
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let lead = self.sign_of(number < 0) + if self.alternate { prefix } else { "" };
        Ok(self.number(&lead, &digits, "", if prefix.is_empty() { 3 } else { 4 }))
    }

    pub fn float(&self, number: f64) -> Result<String> {
        let (size, precision) =
            (if self.kind == Some('%') { number * 100.0 } else { number }.abs(), self.precision.unwrap_or(6));
        if precision > MAX_FLOAT_PRECISION {
            bail!("a float's precision cannot be over {MAX_FLOAT_PRECISION}");
        }
        let mut text = match self.kind {
            _ if !size.is_finite() => repr::float(size),
            None if self.precision.is_none() => repr::float(size),
            Some('f' | 'F' | '%') => format!("{size:.precision$}"),
            Some('e' | 'E') => {
                let (digits, exponent) = scientific(size, precision);
                format!("{digits}e{exponent:+03}")
            }
            _ => self.general(size, precision.max(1)),
        };
        if self.alternate && size.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        match self.kind {
            Some('%') => text.push('%'),
            Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
            _ => {}
        }
        let (whole, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        Ok(self.number(&self.sign_of(number.is_sign_negative() && !number.is_nan()), whole, rest, 3))
    }

    /// The `g` format. With no kind given, a whole number also keeps one decimal, which takes up a digit.
    fn general(&self, size: f64, significant: usize) -> String {
        let trim = |digits: &str| match digits.contains('.') && !self.alternate {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits.to_owned(),
        };
        let (digits, exponent) = scientific(size, significant - 1);
        let decimals = significant as i32 - 1 - exponent;
        if exponent < -4 || decimals < i32::from(self.kind.is_none()) {
            return format!("{}e{exponent:+03}", trim(&digits));
        }
        let fixed = trim(&format!("{size:.*}", decimals as usize));
        if self.kind.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    fn sign_of(&self, is_negative: bool) -> String {
        if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') }.into_iter().collect()
    }

    fn number(&self, lead: &str, digits: &str, tail: &str, group: usize) -> String {
        let align = self.align.unwrap_or(if self.zero_padded { '=' } else { '>' });
        let Some(separator) = self.separator.filter(|_| !digits.is_empty()) else {
            return self.pad(lead, &[digits, tail].concat(), align);
        };
        // Zeros that pad a number are grouped along with its digits.
        let room =
            if align == '=' && self.fill() == '0' { self.width.saturating_sub(lead.len() + tail.len()) } else { 0 };
        let mut reversed = String::new();
        for (index, digit) in digits.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if index >= digits.len() && reversed.len() >= room {
                break;
            }
            reversed.extend((index > 0 && index % group == 0).then_some(separator));
            reversed.push(digit);
        }
        self.pad(lead, &(reversed.chars().rev().collect::<String>() + tail), align)
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zero_padded { '0' } else { ' ' })
    }

    fn pad(&self, lead: &str, body: &str, default_align: char) -> String {
        let room = self.width.saturating_sub(lead.len() + body.chars().count());
        let (before, between) = match self.align.unwrap_or(default_align) {
            '<' => (0, 0),
            '^' => (room / 2, 0),
            '=' => (0, room),
            _ => (room, 0),
        };
        let fill = |count| self.fill().to_string().repeat(count);
        [&fill(before), lead, &fill(between), body, &fill(room - before - between)].concat()
    }
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

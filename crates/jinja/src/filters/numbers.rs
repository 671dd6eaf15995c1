use super::{Table, attribute_of};
use crate::error::bail;
use crate::object::{Operator, Optional, parse_float, parse_int, truncate};
use crate::{Args, Error, Object, Result};

pub(super) const FILTERS: &Table = &[
    ("int", to_int),
    ("float", to_float),
    ("abs", abs),
    ("round", round),
    ("sum", sum),
    ("avg", average),
    ("to_num", to_number),
    ("str_to_num", to_number),
    ("to_bool", to_bool),
    ("is_hex", |value, args| {
        args.none().map(|()| value.as_str().and_then(|text| parse_int(text, 16)).is_some().into())
    }),
    ("filesizeformat", file_size),
    ("human_to_bytes", human_to_bytes),
];

/// Python's `float(value)`, where it has one.
fn as_float(value: &Object) -> Result<Option<f64>> {
    Ok(value.defined()?.as_str().map_or(value.as_number(), parse_float))
}

fn to_int(value: &Object, args: Args) -> Result<Object> {
    let ([], [default, base]) = args.bind([], ["default", "base"])?;
    let base = u32::try_from(base.int_or(10)?).unwrap_or(u32::MAX);
    let exact = value.as_str().map_or(value.as_int(), |text| parse_int(text, base));
    Ok(match (exact, as_float(value)?) {
        (Some(number), _) => number.into(),
        (None, Some(number)) if number.is_finite() => truncate(number)?.into(),
        _ => default.unwrap_or(Object::Int(0)),
    })
}

fn to_float(value: &Object, args: Args) -> Result<Object> {
    let default = args.optional("default")?;
    Ok(as_float(value)?.map(Object::Float).or(default).unwrap_or(Object::Float(0.0)))
}

fn abs(value: &Object, args: Args) -> Result<Object> {
    let number = args.none().and(value.need_number())?;
    let sign = if number.is_sign_negative() { -1 } else { 1 };
    Operator::Multiply.apply(value, &Object::Int(sign))
}

fn round(value: &Object, args: Args) -> Result<Object> {
    let ([], [precision, method]) = args.bind([], ["precision", "method"])?;
    let (number, digits) = (value.need_number()?, precision.int_or(0)?.clamp(-308, 308) as i32);
    let scale = 10_f64.powi(digits.abs());
    let scaled =
        |round: fn(f64) -> f64| if digits < 0 { round(number / scale) * scale } else { round(number * scale) / scale };
    Ok(match (method.str_or("common")?, value.as_int()) {
        ("ceil", _) => (scaled(f64::ceil) + 0.0).into(),
        ("floor", _) => (scaled(f64::floor) + 0.0).into(),
        ("common", Some(whole)) if digits >= 0 => whole.into(),
        ("common", Some(_)) => truncate(scaled(f64::round_ties_even))?.into(),
        ("common", None) if digits < 0 => scaled(f64::round_ties_even).into(),
        // Printing rounds the exact binary value, as Python does; scaling would round twice.
        ("common", None) => format!("{number:.*}", digits as usize).parse().unwrap_or(number).into(),
        _ => bail!("the method must be 'common', 'ceil' or 'floor'"),
    })
}

fn sum(value: &Object, args: Args) -> Result<Object> {
    let ([], [attribute, start]) = args.bind([], ["attribute", "start"])?;
    let add = |total: Object, item| Operator::Add.apply(&total, &attribute_of(item, attribute.given(), None)?);
    value.items()?.iter().try_fold(start.unwrap_or(Object::Int(0)), add)
}

fn average(value: &Object, args: Args) -> Result<Object> {
    match as_float(value)? {
        Some(number) => args.none().map(|()| number.into()),
        None => {
            args.none().and_then(|()| Operator::Divide.apply(&sum(value, Args::default())?, &value.length()?.into()))
        }
    }
}

/// The number that `text` spells, or else the text.
pub(super) fn number_or_text(text: &str) -> Object {
    parse_int(text, 10).map(Object::Int).or_else(|| parse_float(text).map(Object::Float)).unwrap_or_else(|| text.into())
}

fn to_number(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    match value {
        Object::Str(text) => Ok(number_or_text(text)),
        Object::Float(number) => truncate(*number).map(Object::Int),
        _ => value.need_int().map(Object::Int),
    }
}

fn to_bool(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    Ok(Object::Bool(match value {
        Object::Str(text) => ["yes", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        Object::List(_) | Object::Dict(_) => value.is_truthy()?,
        _ => value.as_int().is_some_and(|number| number > 0),
    }))
}

const MAGNITUDES: &str = "KMGTPEZY";

fn file_size(value: &Object, args: Args) -> Result<Object> {
    let is_binary = args.optional("binary")?.flag_or(false)?;
    let bytes = as_float(value)?.ok_or_else(|| value.expected("a number"))?;
    let base: f64 = if is_binary { 1024.0 } else { 1000.0 };
    let reached = MAGNITUDES.chars().zip(1..).take_while(|(_, power)| bytes >= base.powi(*power)).last();
    Ok(Object::from(match reached {
        None if bytes == 1.0 => "1 Byte".to_owned(),
        None => format!("{} Bytes", truncate(bytes)?),
        Some((letter, power)) if is_binary => format!("{:.1} {letter}iB", bytes / base.powi(power)),
        Some((letter, power)) => format!("{:.1} {}B", bytes / base.powi(power), if power == 1 { 'k' } else { letter }),
    }))
}

/// As in Salt, what is not a size gives 0.
fn human_to_bytes(value: &Object, args: Args) -> Result<Object> {
    let ([], [default_unit, handle_metric]) = args.bind([], ["default_unit", "handle_metric"])?;
    let text = value.to_text()?;
    let unit = text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = number_or_text(text.trim().strip_suffix(unit).unwrap_or_default());
    let unit = if unit.is_empty() { default_unit.str_or("B")? } else { unit.trim() }.to_uppercase();
    let prefixed = MAGNITUDES.chars().zip(1..).find_map(|(letter, power)| Some((unit.strip_prefix(letter)?, power)));
    let factor: i128 = match prefixed {
        _ if amount.as_number().is_none() => return Ok(Object::Int(0)),
        Some(("B", power)) if handle_metric.flag_or(false)? => 1000_i128.pow(power),
        Some(("" | "B" | "IB", power)) => 1024_i128.pow(power),
        _ => (unit == "B").into(),
    };
    to_number(&Operator::Multiply.apply(&amount, &factor.into())?, Args::default())
        .map_err(|_| Error::new("the size is too large"))
}

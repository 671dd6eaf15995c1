//! Jinja's tests, as in `value is defined`, and Salt's.

use brine_value::suggest::did_you_mean;

use crate::error::bail;
use crate::methods::string::{is_lower, is_upper};
use crate::object::{Comparison, Operator};
use crate::{Args, Object, Result, View, filters};

#[derive(Clone, Copy)]
enum Test {
    /// Looks only at what sort of value it has, so an undefined one is no error.
    Kind(fn(&Object) -> bool),
    Compare(Comparison),
    Other(fn(&Object, Args) -> Result<bool>),
}
use Test::{Compare, Kind, Other};

const TESTS: &[(&[&str], Test)] = &[
    (&["defined"], Kind(|value| !value.is_undefined())),
    (&["undefined"], Kind(Object::is_undefined)),
    (&["none"], Kind(Object::is_none)),
    (&["string"], Kind(|value| value.as_str().is_some())),
    (&["mapping"], Kind(|value| value.as_dict().is_some())),
    (&["list"], Kind(|value| matches!(value, Object::List(_)))),
    (&["number"], Kind(|value| value.as_number().is_some())),
    (&["boolean"], Kind(|value| matches!(value, Object::Bool(_)))),
    (&["true"], Kind(|value| matches!(value, Object::Bool(true)))),
    (&["false"], Kind(|value| matches!(value, Object::Bool(false)))),
    (&["integer"], Kind(|value| matches!(value, Object::Int(_)))),
    (&["float"], Kind(|value| matches!(value, Object::Float(_)))),
    (&["escaped"], Kind(|value| matches!(value, Object::Str(text) if text.is_markup()))),
    (&["sequence"], Kind(is_sequence)),
    (&["callable"], Kind(is_callable)),
    (&["iterable"], Other(is_iterable)),
    (&["equalto", "eq", "=="], Compare(Comparison::Equal)),
    (&["ne", "!="], Compare(Comparison::NotEqual)),
    (&["lessthan", "lt", "<"], Compare(Comparison::Less)),
    (&["le", "<="], Compare(Comparison::LessOrEqual)),
    (&["greaterthan", "gt", ">"], Compare(Comparison::Greater)),
    (&["ge", ">="], Compare(Comparison::GreaterOrEqual)),
    (&["in"], Other(|value, args| args.one("seq")?.contains(value))),
    (&["sameas"], Other(|value, args| Ok(value.is_same(&args.one("other")?)))),
    (&["odd"], Other(|value, args| args.none().and(leaves(value, &Object::Int(2), 1)))),
    (&["even"], Other(|value, args| args.none().and(leaves(value, &Object::Int(2), 0)))),
    (&["divisibleby"], Other(|value, args| leaves(value, &args.one("num")?, 0))),
    (&["lower"], Other(|value, args| args.none().and(value.to_text()).map(|text| is_lower(&text)))),
    (&["upper"], Other(|value, args| args.none().and(value.to_text()).map(|text| is_upper(&text)))),
    (&["match"], Other(|value, args| Ok(filters::pattern(args)?.match_start(value.need_str()?)?.is_some()))),
    (&["filter"], Kind(|name| name.as_str().and_then(filters::find).is_some())),
    (&["test"], Kind(|name| name.as_str().and_then(find).is_some())),
];

fn find(name: &str) -> Option<Test> {
    TESTS.iter().find(|(names, _)| names.contains(&name)).map(|(_, test)| *test)
}

pub(crate) fn apply(name: &str, value: &Object, args: Args) -> Result<bool> {
    let result = match find(name) {
        Some(Kind(holds)) => args.none().map(|()| holds(value)),
        Some(Compare(comparison)) => args.one("other").and_then(|other| comparison.holds(value, &other)),
        Some(Other(holds)) => holds(value, args),
        None => {
            bail!("unknown test '{name}'{}", did_you_mean(name, TESTS.iter().flat_map(|(names, _)| *names).copied()))
        }
    };
    result.map_err(|error| error.within(format_args!("test '{name}'")))
}

fn is_sequence(value: &Object) -> bool {
    match value {
        Object::Undefined(undefined) => undefined.tolerate().is_ok(),
        Object::DictView(..) => false,
        Object::View(view, _) => matches!(view, View::Range | View::Group),
        other => other.is_iterable(),
    }
}

fn is_iterable(value: &Object, args: Args) -> Result<bool> {
    args.none()?;
    if let Object::Undefined(undefined) = value { undefined.tolerate().map(|()| true) } else { Ok(value.is_iterable()) }
}

fn is_callable(value: &Object) -> bool {
    match value {
        Object::Native(native) => native.is_callable(),
        Object::Runtime(runtime) => runtime.is_callable(),
        other => other.is_undefined(),
    }
}

fn leaves(value: &Object, divisor: &Object, remainder: i128) -> Result<bool> {
    value.need_number()?;
    Operator::Remainder.apply(value, divisor)?.equals(&remainder.into())
}

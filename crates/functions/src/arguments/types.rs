//! The types that an argument can have.

use brine_value::{Map, Mode, Value};

use super::Role;
use crate::{Error, Result, fail};

/// A type that an argument's value converts to. An argument that is not given converts from null.
pub trait FromArgument: Sized + 'static {
    const ROLE: Role = Role::Honoured;
    /// Whether it has to be given, where the declaration has no default.
    const REQUIRED: bool = true;

    /// Tells whether `value` leaves an optional argument unset. Map files say so with null, false or empty text.
    fn is_unset(value: &Value) -> bool {
        super::is_unset(value)
    }

    fn from_argument(value: Value) -> Result<Self>;
}

fn mismatch(wanted: &str, found: &Value) -> Error {
    Error::new(format!("expected {wanted}, found {}", found.kind()))
}

impl FromArgument for Value {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        Ok(value)
    }
}

/// Any scalar: YAML makes numbers and booleans of much that is meant as text.
impl FromArgument for String {
    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Str(text) => Ok(text),
            Value::Int(_) | Value::Float(_) | Value::Bool(_) => Ok(value.to_string()),
            Value::Bytes(data) => Self::from_utf8(data).map_err(|_| Error::new("expected text, found binary data")),
            other => Err(mismatch("text", &other)),
        }
    }
}

/// Holds text for which the empty string is a value of its own. Null and false still leave the argument unset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MayBeEmpty(pub String);

impl FromArgument for MayBeEmpty {
    fn is_unset(value: &Value) -> bool {
        matches!(value, Value::Null | Value::Bool(false))
    }

    fn from_argument(value: Value) -> Result<Self> {
        String::from_argument(value).map(Self)
    }
}

/// Holds text that is data whatever it says, so that false is the word "False".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Literal(pub String);

impl FromArgument for Literal {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        String::from_argument(value).map(Self)
    }
}

/// Follows Python's truth, except that quoted words such as `'False'` and `'no'` mean what they say.
impl FromArgument for bool {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        Ok(value.as_switch().unwrap_or_else(|| value.is_truthy()))
    }
}

/// Holds a boolean that has to be one: by Python's truth, the text `false` would turn a safeguard off. Null is false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromArgument for Switch {
    const REQUIRED: bool = false;

    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        let setting = if value.is_null() { Some(false) } else { value.as_switch() };
        setting.map(Self).ok_or_else(|| mismatch("True or False", &value))
    }
}

impl FromArgument for f64 {
    fn from_argument(value: Value) -> Result<Self> {
        let number = value.as_number().or_else(|| value.as_str()?.trim().parse().ok());
        number.ok_or_else(|| mismatch("a number", &value))
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromArgument for $type {
            fn from_argument(value: Value) -> Result<Self> {
                let Some(number) = value.as_int().or_else(|| value.as_str()?.trim().parse().ok()) else {
                    return Err(mismatch("an integer", &value));
                };
                let Ok(fitted) = Self::try_from(number) else { fail!("{number} is out of range") };
                Ok(fitted)
            }
        }
    )*};
}

integers!(i32, i64, u16, u32, u64, usize);

/// The digits are octal, whether YAML made a number or a string of them.
impl FromArgument for Mode {
    fn from_argument(value: Value) -> Result<Self> {
        let text = String::from_argument(value)?;
        Self::parse(&text).ok_or_else(|| Error::new(format!("'{text}' is not an octal mode such as 0644")))
    }
}

impl FromArgument for Map {
    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Map(map) => Ok(map),
            other => Err(mismatch("a mapping", &other)),
        }
    }
}

impl<T: FromArgument> FromArgument for Vec<T> {
    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_argument).collect(),
            other => Err(mismatch("a list", &other)),
        }
    }
}

impl<T: FromArgument> FromArgument for Option<T> {
    const REQUIRED: bool = false;

    fn is_unset(value: &Value) -> bool {
        T::is_unset(value)
    }

    fn from_argument(value: Value) -> Result<Self> {
        if value.is_null() { Ok(None) } else { T::from_argument(value).map(Some) }
    }
}

/// A list, a single item in its place, or nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T: FromArgument> FromArgument for OneOrMany<T> {
    const REQUIRED: bool = false;

    fn is_unset(value: &Value) -> bool {
        T::is_unset(value)
    }

    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::List(_) => Vec::from_argument(value),
            single => T::from_argument(single).map(|item| vec![item]),
        }
        .map(Self)
    }
}

/// The unnamed arguments that are left over. Parameters after it can only be given by name.
#[derive(Clone, Debug)]
pub struct Rest(pub Vec<Value>);

impl FromArgument for Rest {
    const ROLE: Role = Role::Rest;
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        Vec::from_argument(value).map(Self)
    }
}

/// The named arguments that are left over.
#[derive(Clone, Debug)]
pub struct Keywords(pub Map);

impl FromArgument for Keywords {
    const ROLE: Role = Role::Keywords;
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        Map::from_argument(value).map(Self)
    }
}

macro_rules! markers {
    ($($(#[$doc:meta])* $name:ident $(<$flag:ident>)? => $role:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name $(<const $flag: bool>)?;

        impl $(<const $flag: bool>)? FromArgument for $name $(<$flag>)? {
            const ROLE: Role = $role;
            const REQUIRED: bool = false;

            fn from_argument(_: Value) -> Result<Self> {
                Ok(Self)
            }
        }
    )*};
}

markers! {
    /// An argument that Salt honours and brine refuses.
    Unsupported => Role::Unsupported { except: None };
    /// A flag of which brine honours only one setting.
    Only<SETTING> => Role::Unsupported { except: Some(SETTING) };
    /// An argument with no bearing on the outcome. Its doc says why.
    Ignored => Role::Ignored;
    /// Stands last where Salt ignores unknown keywords.
    IgnoredKeywords => Role::IgnoredKeywords;
}

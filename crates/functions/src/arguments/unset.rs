//! Map files write `False`, `None` or `''` for a setting that is not set.

use std::ops::Deref;

use brine_value::Value;

use super::FromArgument;
use crate::Result;

/// Returns whether a value stands for "not set". Zero and empty collections are values.
pub fn is_unset(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Bool(false)) || value.as_str() == Some("")
}

/// A setting that converts from null when it [is not set](is_unset), as in `OrUnset<Option<String>>`.
#[derive(Clone, Debug, Default)]
pub struct OrUnset<T>(pub T);

impl<T: FromArgument> FromArgument for OrUnset<T> {
    const REQUIRED: bool = T::REQUIRED;

    fn from_argument(value: Value) -> Result<Self> {
        T::from_argument(if is_unset(&value) { Value::Null } else { value }).map(Self)
    }
}

impl<T> Deref for OrUnset<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

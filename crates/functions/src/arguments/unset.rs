//! Map files write `False`, `None` or `''` for a setting that is not set.

use brine_value::Value;

/// Returns whether a value stands for "not set". Zero and empty collections are values.
pub fn is_unset(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Bool(false)) || value.as_str() == Some("")
}

//! Limits on the size of a compiled run. A few lines can ask for millions of copies, so each is counted before it is made.

use brine_functions::{Fault, Place};
use brine_value::{Map, Value};

pub const MAX_STATES: usize = 100_000;
const MAX_BYTES: usize = 256 << 20;

/// Counts the memory that copies of arguments take.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    /// Counts `bytes` for the declaration at `place`, and fails if they do not fit.
    pub fn spend(&mut self, bytes: usize, place: &Place) -> Result<(), Fault> {
        self.0 = self.0.saturating_add(bytes);
        if !self.is_exceeded() {
            return Ok(());
        }
        let message = format!("the states of this run take more than the limit of {} MB", MAX_BYTES >> 20);
        Err(place
            .fault(message)
            .with_hint("'names', 'use' and the '_in' requisites copy arguments to each of their states"))
    }

    pub fn is_exceeded(&self) -> bool {
        self.0 > MAX_BYTES
    }
}

/// Estimates the memory that a copy of `value` takes.
pub fn size_of_value(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(size_of_value).sum(),
            Value::Map(map) => size_of_map(map),
            _ => 0,
        }
}

pub fn size_of_map(map: &Map) -> usize {
    map.keys().chain(map.values()).map(size_of_value).sum()
}

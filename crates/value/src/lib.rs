//! Ordered data as Salt sees it. This crate does no I/O.

mod map;
mod value;

pub use map::Map;
pub use value::Value;

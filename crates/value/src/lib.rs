//! Ordered data as Salt sees it. This crate does no I/O.

pub mod argument;
pub mod glob;
pub mod json;
pub mod lookup;
mod map;
pub mod merge;
mod mode;
pub mod repr;
mod serialize;
pub mod suggest;
mod value;
pub mod yaml;

pub use map::{Map, sorted_entries};
pub use mode::Mode;
pub use value::Value;

/// How deeply data may nest. Every reader enforces it, so code that walks a [`Value`] can recurse freely.
pub const MAX_DEPTH: usize = 100;

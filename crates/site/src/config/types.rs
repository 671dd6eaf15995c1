//! The types that a config key can have.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use brine_roster::Runtime;
use brine_value::{Map, Value};
use serde::Deserialize;

use super::paths::{absolute, expand_home};

/// A longer wait is cut to this, which means "never" and can still be added to any clock.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(count: f64) -> Result<Self, String> {
        let duration = Duration::try_from_secs_f64(count).map(|duration| Self(duration.min(LONGEST_WAIT)));
        duration.map_err(|_| format!("{count} is not a number of seconds"))
    }
}

/// Holds a number that is at least 1.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "usize")]
pub struct Count(pub NonZeroUsize);

impl TryFrom<usize> for Count {
    type Error = &'static str;

    fn try_from(count: usize) -> Result<Self, Self::Error> {
        NonZeroUsize::new(count).map(Self).ok_or("must be at least 1")
    }
}

/// Holds a path on the master. `~` is the home folder, and a relative path starts from the working folder.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct UserPath(pub PathBuf);

impl From<String> for UserPath {
    fn from(path: String) -> Self {
        Self(absolute(expand_home(&path)))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct RuntimeName(pub Runtime);

impl TryFrom<String> for RuntimeName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self)
    }
}

/// Says what the reference calls a type.
pub trait KeyType {
    const TAKES: &'static str;
    const IS_SWITCH: bool = false;
}

impl KeyType for bool {
    const TAKES: &'static str = "boolean";
    const IS_SWITCH: bool = true;
}

impl<T: KeyType> KeyType for Option<T> {
    const TAKES: &'static str = T::TAKES;
    const IS_SWITCH: bool = T::IS_SWITCH;
}

impl<T> KeyType for Vec<T> {
    const TAKES: &'static str = "list";
}

macro_rules! key_types {
    ($($($type:ty),+ => $takes:literal;)*) => {$($(
        impl KeyType for $type {
            const TAKES: &'static str = $takes;
        }
    )+)*};
}

key_types! {
    String, RuntimeName => "text";
    UserPath => "path";
    Seconds => "seconds";
    u16, u32, u64, usize, f64, Count => "number";
    Map => "mapping";
    Value => "any";
}

//! Reads the values that callers and events supply, within bounds.

use std::time::Duration;

use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::{Value, argument, yaml};

/// This is far enough to mean "never", and near enough to add to any clock.
const MOST_SECONDS: f64 = 1e9;
/// Aliases may add this many bytes of memory for each byte of a text, on top of its allowance.
const EXPANSION: usize = 64;
const BODY_ALLOWANCE: usize = 4 << 20;
/// A word's allowance is small, since one body can hold thousands of words.
const WORD_ALLOWANCE: usize = 16 << 10;

pub struct Seconds(pub Duration);

impl FromArgument for Seconds {
    fn from_argument(value: Value) -> Result<Self> {
        match f64::from_argument(value)? {
            count if count > 0.0 => Ok(Self(Duration::from_secs_f64(count.min(MOST_SECONDS)))),
            count => fail!("expected a positive number of seconds, found {count}"),
        }
    }
}

/// Loads the YAML of a whole request.
pub fn load_body(text: &str) -> Result<Value, yaml::Error> {
    yaml::load_within(text, text.len() * EXPANSION + BODY_ALLOWANCE)
}

/// Loads the YAML of one value of a request or an event.
pub fn load_yaml(text: &str) -> Result<Value, yaml::Error> {
    yaml::load_within(text, text.len() * EXPANSION + WORD_ALLOWANCE)
}

pub fn parse_word(word: &str) -> Value {
    argument::parse_with(word, load_yaml)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_body_may_repeat_itself_but_not_explode() {
        let ports: Vec<_> = (0..50).map(|port| port.to_string()).collect();
        let ordinary = format!("[&a [{}]{}]", ports.join(","), ",*a".repeat(100));
        assert_eq!(load_body(&ordinary).unwrap().as_list().unwrap().len(), 101);
        let doublings: String =
            (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
        assert!(load_body(&format!("a0: &a0 x\n{doublings}")).is_err());
    }
}

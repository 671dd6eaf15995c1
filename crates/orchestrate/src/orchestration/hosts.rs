//! The types of the arguments with which a step chooses its hosts.

use std::time::Duration;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Error, Result};
use brine_master::{Target, TargetKind, Targeted};
use brine_roster::Backend;
use brine_value::Value;

/// A target's text. A list stands for its items between commas.
#[derive(Clone)]
pub struct Expression(pub String);

impl FromArgument for Expression {
    fn from_argument(value: Value) -> Result<Self> {
        OneOrMany::<String>::from_argument(value).map(|parts| Self(parts.0.join(",")))
    }
}

#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl FromArgument for Seconds {
    fn from_argument(value: Value) -> Result<Self> {
        let count = f64::from_argument(value)?;
        let duration = Duration::try_from_secs_f64(count).ok().filter(|duration| duration.as_secs() <= u32::MAX.into());
        duration.map(Self).ok_or_else(|| Error::new(format!("{count} is not a number of seconds")))
    }
}

#[derive(Clone)]
pub struct RosterKind(Backend);

impl FromArgument for RosterKind {
    fn from_argument(value: Value) -> Result<Self> {
        String::from_argument(value)?.parse().map(Self).map_err(Error::new)
    }
}

pub fn target(expression: Expression, kind: TargetKind, roster: Option<RosterKind>) -> Target {
    Target { roster: roster.map(|kind| kind.0), ..Target::new(expression.0, kind) }
}

/// Sets the time allowed for connecting, where the roster gives none.
pub fn with_timeout(mut targeted: Targeted, timeout: Option<Seconds>) -> Targeted {
    for host in &mut targeted.hosts {
        host.timeout = host.timeout.or(timeout.map(|seconds| seconds.0));
    }
    targeted
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Batch {
    Count(usize),
    Percent(f64),
}

impl FromArgument for Batch {
    fn from_argument(value: Value) -> Result<Self> {
        let text = String::from_argument(value)?;
        let batch = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|&percent| percent > 0.0).map(Self::Percent),
            None => text.parse().ok().filter(|&count| count > 0).map(Self::Count),
        };
        batch.ok_or_else(|| Error::new(format!("'{text}' is neither a number of hosts nor a percentage")))
    }
}

impl Batch {
    pub fn size(self, hosts: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (hosts as f64 * percent / 100.0) as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_a_count_or_a_share() {
        let size = |text: &str, hosts| Batch::from_argument(text.into()).map(|batch| batch.size(hosts)).ok();
        assert_eq!([size("3", 10), size("25%", 10), size("100%", 7)], [Some(3), Some(2), Some(7)]);
        assert_eq!([size("0", 10), size("-5%", 10), size("many", 10)], [None; 3]);
    }
}

//! When a job runs.

use std::fmt;
use std::ops::RangeInclusive;

/// What `random` picks from, for each field. Every month has the days up to 28.
const RANGES: [RangeInclusive<u8>; 5] = [0..=59, 0..=23, 1..=28, 1..=12, 0..=6];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Minute, hour, day of the month, month and day of the week.
    Times([String; 5]),
    /// Such as `@reboot`.
    Special(String),
}

impl Schedule {
    /// Splits the schedule off the start of a line.
    pub fn parse(line: &str) -> Option<(Self, &str)> {
        let mut rest = line;
        let mut word = || {
            let (word, after) = rest.trim_start().split_once([' ', '\t'])?;
            rest = after;
            Some(word.to_owned())
        };
        let schedule = match line.chars().next()? {
            '@' => Self::Special(word()?),
            '*' | '0'..='9' => Self::Times([word()?, word()?, word()?, word()?, word()?]),
            _ => return None,
        };
        Some((schedule, rest.trim_start()))
    }

    pub fn is_special(&self) -> bool {
        matches!(self, Self::Special(_))
    }

    pub fn fields(&self) -> &[String] {
        match self {
            Self::Times(fields) => fields,
            Self::Special(word) => std::slice::from_ref(word),
        }
    }

    /// Turns `random` and `low:high` into numbers. What an earlier run picked is kept.
    pub fn settle(self, earlier: Option<&Self>) -> Self {
        let Self::Times(mut fields) = self else { return self };
        let mut earlier = earlier.filter(|earlier| !earlier.is_special()).into_iter().flat_map(Self::fields);
        for (field, whole) in fields.iter_mut().zip(RANGES) {
            let picked = earlier.next();
            *field = field.to_lowercase();
            let (range, kept) = match bounds(field) {
                Some(range) => (range.clone(), picked.filter(|old| old.parse().is_ok_and(|old| range.contains(&old)))),
                None if field == "random" => (whole, picked.filter(|old| *old != "*")),
                None => continue,
            };
            *field = kept.cloned().unwrap_or_else(|| fastrand::u8(range).to_string());
        }
        Self::Times(fields)
    }
}

fn bounds(field: &str) -> Option<RangeInclusive<u8>> {
    let (one, other) = field.split_once(':')?;
    let (one, other): (u8, u8) = (one.parse().ok()?, other.parse().ok()?);
    Some(one.min(other)..=one.max(other))
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.fields().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_field_is_picked_once() {
        let times = |fields: [&str; 5]| Schedule::Times(fields.map(str::to_owned));
        let wanted = times(["Random", "10:9", "*", "*", "MON"]);
        let first = wanted.clone().settle(Some(&times(["*", "3", "*", "*", "*"])));
        let [minute, hour, .., weekday] = first.fields() else { panic!("five fields") };
        assert!(minute.parse::<u8>().unwrap() < 60 && ["9", "10"].contains(&hour.as_str()) && weekday == "mon");
        assert_eq!(wanted.settle(Some(&first)), first);
    }
}

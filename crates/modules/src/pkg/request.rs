//! The packages that a state or a call names, and the versions that it accepts.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Result, fail};
use brine_value::{Value, glob};

use super::Format;
use super::version::without_epoch;

/// Longest first, so that the first match is the right one.
const OPERATORS: [(&str, &[Ordering]); 10] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<>", &[Less, Greater]),
    (">=", &[Equal, Greater]),
    ("<=", &[Less, Equal]),
    (">>", &[Greater]),
    ("<<", &[Less]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// Conditions on a version, all of which have to hold: `1.2-3`, `1.*` or `>=1.2,<2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    text: String,
    conditions: Vec<(&'static [Ordering], String)>,
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let condition = |part: &str| {
            let part = part.trim();
            let split = OPERATORS.iter().find_map(|&(sign, accepted)| Some((accepted, part.strip_prefix(sign)?)));
            let (accepted, version) = split.unwrap_or((&[Equal], part));
            if version.trim().is_empty() || version.contains(['<', '>', '=']) {
                fail!("'{text}' is neither a version nor a comparison such as >=1.2");
            }
            Ok((accepted, version.trim().to_owned()))
        };
        Ok(Self { text: text.to_owned(), conditions: text.split(',').map(condition).collect::<Result<_>>()? })
    }

    /// Whether it names one version, or a pattern for one, as opposed to a range.
    pub fn is_exact(&self) -> bool {
        matches!(self.conditions.as_slice(), [([Equal], _)])
    }

    pub fn is_latest(&self) -> bool {
        self.text == "latest"
    }

    /// The same, except that one exact version is only the lowest that will do.
    #[must_use]
    pub fn or_newer(mut self) -> Self {
        if let [(accepted @ [Equal], _)] = self.conditions.as_mut_slice() {
            *accepted = &[Equal, Greater];
        }
        self
    }

    /// Unless `ignore_epoch` is given, an epoch counts only in a range, or if the requirement has one.
    pub fn accepts(&self, version: &str, format: Format, ignore_epoch: Option<bool>) -> bool {
        self.conditions.iter().all(|(accepted, wanted)| {
            let is_equality = *accepted == [Equal];
            let (found, wanted) = if ignore_epoch.unwrap_or(is_equality && !wanted.contains(':')) {
                (without_epoch(version), without_epoch(wanted))
            } else {
                (version, wanted.as_str())
            };
            let is_match = is_equality && glob::matches(wanted, found);
            is_match || accepted.contains(&format.compare(found, wanted))
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// A package's name, and what is said of it: a version, or in `sources` an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub name: String,
    pub detail: Option<String>,
}

impl Item {
    pub fn new(name: &str, detail: Option<String>) -> Result<Self> {
        // A package manager reads a dash in front as an option, and apt reads one behind as "remove".
        if name.is_empty() || name.starts_with('-') || name.ends_with('-') {
            fail!("'{name}' cannot be the name of a package");
        }
        let (name, detail) = match (name.split_once('='), detail) {
            (Some((name, version)), None) => return Self::new(name, Some(version.to_owned())),
            (_, detail) => (name.to_owned(), detail.filter(|detail| !detail.is_empty())),
        };
        Ok(Self { name, detail })
    }

    pub fn requirement(&self) -> Result<Option<Requirement>> {
        self.detail.as_deref().map(Requirement::parse).transpose()
    }
}

/// A list whose items are names, or mappings from a name to its detail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Items(pub Vec<Item>);

impl Items {
    /// `pkgs` if it was given, or else the one package.
    pub fn or_single(pkgs: Option<Self>, name: &str, version: Option<String>) -> Result<Vec<Item>> {
        pkgs.map_or_else(|| Ok(vec![Item::new(name, version)?]), |pkgs| Ok(pkgs.0))
    }
}

impl FromArgument for Items {
    fn from_argument(value: Value) -> Result<Self> {
        let mut items: Vec<Item> = Vec::new();
        for element in OneOrMany::<Value>::from_argument(value)?.0 {
            let entries = match element {
                Value::Map(map) => map.into_iter().collect(),
                name => vec![(name, Value::Null)],
            };
            for (name, detail) in entries {
                let item = Item::new(&String::from_argument(name)?, Option::from_argument(detail)?)?;
                match items.iter().find(|earlier| earlier.name == item.name) {
                    Some(earlier) if *earlier != item => fail!("'{}' is listed twice, in different ways", item.name),
                    Some(_) => {}
                    None => items.push(item),
                }
            }
        }
        Ok(Self(items))
    }
}

#[cfg(test)]
mod tests {
    use brine_value::map;

    use super::*;

    fn accepts(requirement: &str, version: &str) -> bool {
        Requirement::parse(requirement).unwrap().accepts(version, Format::Deb, None)
    }

    #[test]
    fn requirements_are_versions_patterns_or_ranges() {
        for (requirement, version) in [("1.0-1", "1.0-1"), ("1.*", "1.4-2"), (">= 1, <2", "1.5"), ("!=3", "4")] {
            assert!(accepts(requirement, version), "{requirement} should accept {version}");
        }
        for (requirement, version) in [("1.0", "1.0-1"), ("1.*", "11.0"), (">=1,<2", "2"), ("<<1", "1")] {
            assert!(!accepts(requirement, version), "{requirement} should not accept {version}");
        }
        assert!(Requirement::parse("=>1").is_err() && Requirement::parse("1,").is_err());
        assert!(Requirement::parse("1.0").unwrap().or_newer().accepts("1.1", Format::Deb, None));
    }

    #[test]
    fn an_epoch_counts_in_a_range_or_when_named() {
        assert!(accepts("2.5-3", "1:2.5-3") && accepts(">9", "1:2.5-3") && !accepts("2:2.5-3", "1:2.5-3"));
        assert!(!Requirement::parse(">9").unwrap().accepts("1:2.5", Format::Deb, Some(true)));
    }

    #[test]
    fn lists_mix_names_and_versions() {
        let list = |items: Vec<Value>| Items::from_argument(items.into());
        let items = list(vec!["a".into(), map! { "b" => 1.5 }.into(), "c=2".into(), "a".into()]).unwrap().0;
        let pairs: Vec<_> = items.iter().map(|item| (item.name.as_str(), item.detail.as_deref())).collect();
        assert_eq!(pairs, [("a", None), ("b", Some("1.5")), ("c", Some("2"))]);
        for bad in [vec!["--purge"], vec!["cron-"], vec!["a=1", "a=2"]] {
            assert!(list(bad.into_iter().map(Value::from).collect()).is_err());
        }
    }
}

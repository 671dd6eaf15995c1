//! Checks the patterns under `not`. One that names no host holds none back, so a slip in it widens the target.

use brine_value::suggest::slip_of_id;

use super::{Subject, Target, Test, any};
use crate::{Result, fail};

impl Target {
    /// Fails for a negated pattern that matches none of `hosts` and is one slip from matching one. Returns a warning
    /// for each other negated pattern that matches none.
    pub fn review_negations(&self, hosts: &[Subject<'_>]) -> Result<Vec<String>> {
        let (mut leaves, mut warnings) = (Vec::new(), Vec::new());
        self.0.collect_negated(false, &mut leaves);
        let ids = || hosts.iter().map(|host| host.id);
        let mut note = |pattern: &str, meant: Option<&str>| {
            if let Some(meant) = meant {
                fail!("'{pattern}' under 'not' matches no host; did you mean '{meant}'?");
            }
            warnings.push(format!("'{pattern}' under 'not' matches no host, so it holds none back"));
            Ok(())
        };
        for leaf in leaves {
            match leaf {
                Test::Ids(listed) => {
                    let mut absent = listed.iter().filter(|id| ids().all(|known| known != *id));
                    absent.try_for_each(|id| note(id, slip_of_id(id, ids())))?;
                }
                _ if any(hosts, |&host| leaf.matches(host))? => {}
                Test::Glob(pattern) => note(pattern, slip_of_id(pattern, ids()))?,
                Test::Grain(pattern) => {
                    let meant = hosts.iter().find_map(|host| pattern.slip_in(host.grains));
                    note(pattern.text(), meant.as_deref())?;
                }
                // A suggestion would show what the pillar holds.
                Test::Pillar(pattern) => note(pattern.text(), None)?,
                Test::Regex(text, _) => note(text, None)?,
                Test::Address(network) => note(&network.to_string(), None)?,
                Test::Not(_) | Test::All(_) | Test::Any(_) => {}
            }
        }
        Ok(warnings)
    }
}

impl Test {
    fn collect_negated<'a>(&'a self, is_negated: bool, leaves: &mut Vec<&'a Self>) {
        match self {
            Self::Not(test) => test.collect_negated(!is_negated, leaves),
            Self::All(tests) | Self::Any(tests) => {
                tests.iter().for_each(|test| test.collect_negated(is_negated, leaves));
            }
            leaf => leaves.extend(is_negated.then_some(leaf)),
        }
    }
}

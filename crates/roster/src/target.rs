use std::collections::{HashMap, HashSet};
use std::fmt;

use brine_value::glob;
use fancy_regex::Regex;

use crate::text::between_commas;
use crate::{Error, Place, Settings};

/// A choice of hosts by their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Glob(String),
    /// `-E`: must match at the start of an id.
    Regex(String),
    /// `-L`
    List(Vec<String>),
    /// `-N`: a group of `ssh_list_nodegroups` or of an Ansible inventory.
    Nodegroup(String),
}

impl Target {
    pub fn all() -> Self {
        Self::Glob("*".into())
    }

    /// From ids between commas.
    pub fn list(ids: &str) -> Self {
        Self::List(between_commas(ids))
    }

    pub(crate) fn place(&self) -> Place {
        Place::named(&format!("target '{}'", self))
    }

    pub(crate) fn matcher<'a>(
        &'a self,
        settings: &'a Settings,
        groups: &'a HashMap<String, Vec<String>>,
    ) -> Result<Matcher<'a>, Error> {
        Ok(match self {
            Self::Glob(pattern) => Matcher::Glob(pattern),
            Self::Regex(pattern) => {
                let regex = Regex::new(pattern);
                Matcher::Regex(regex.map_err(|error| self.place().error(format!("not a regular expression: {error}")))?)
            }
            Self::List(ids) => Matcher::Ids(ids.iter().map(String::as_str).collect()),
            Self::Nodegroup(name) => {
                let ids = groups.get(name).or_else(|| settings.nodegroups.get(name));
                Matcher::Ids(ids.into_iter().flatten().map(String::as_str).collect())
            }
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glob(text) | Self::Regex(text) | Self::Nodegroup(text) => out.write_str(text),
            Self::List(ids) => out.write_str(&ids.join(",")),
        }
    }
}

pub(crate) enum Matcher<'a> {
    Glob(&'a str),
    Regex(Regex),
    Ids(HashSet<&'a str>),
}

impl Matcher<'_> {
    pub fn matches(&self, id: &str) -> Result<bool, Error> {
        match self {
            Self::Glob(pattern) => Ok(glob::matches(pattern, id)),
            Self::Ids(ids) => Ok(ids.contains(id)),
            Self::Regex(regex) => match regex.find(id) {
                Ok(found) => Ok(found.is_some_and(|found| found.start() == 0)),
                Err(error) => Err(Target::Regex(regex.as_str().into()).place().error(error.to_string())),
            },
        }
    }
}

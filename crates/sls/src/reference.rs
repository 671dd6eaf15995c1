//! One entry of a requisite's list: `file: /etc/motd`, `sls: nginx` or a bare ID.

use std::fmt;

use brine_engine::RequisiteKind;
use brine_functions::{Result, fail};
use brine_value::Value;

/// A suggestion costs a pass over all names, so only the first faults of a tree get one.
pub const MAX_SUGGESTIONS: usize = 20;

#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// A state module, `sls` or `id`; none for a bare ID or name.
    pub scope: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Reference<'a> {
    /// `None` for an entry with no value, which Salt passes over.
    pub fn parse(entry: &'a Value) -> Result<Option<Self>> {
        let only_pair = entry.as_map().filter(|map| map.len() == 1).and_then(|map| map.first());
        match (entry, only_pair) {
            (Value::Str(name), _) => Ok(Some(Self { scope: None, name })),
            (_, Some((_, Value::Null))) => Ok(None),
            (_, Some((Value::Str(scope), Value::Str(name)))) => match scope.split_once('.') {
                Some((module, _)) => {
                    fail!("a requisite names a module without its function: '{module}', not '{scope}'")
                }
                None => Ok(Some(Self { scope: Some(scope), name })),
            },
            (_, Some((_, name))) => fail!("a requisite's target must be a string, but {name} is {}", name.kind()),
            _ => fail!("expected an ID or 'module: ID' as a requisite, found {entry}"),
        }
    }
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scope.map_or(Ok(()), |scope| write!(out, "{scope}: "))?;
        out.write_str(self.name)
    }
}

/// Whether `key` lists the states that its own state depends on.
pub fn is_requisite(key: &str) -> bool {
    key == "listen" || RequisiteKind::WRITTEN.iter().any(|kind| kind.keyword() == key)
}

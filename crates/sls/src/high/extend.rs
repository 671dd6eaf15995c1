//! `extend`: laying one declaration over another.

use std::collections::HashMap;

use brine_functions::{FaultKind, Faults};
use brine_value::Value;
use brine_value::suggest::did_you_mean;

use super::exclude::excludes_sls;
use super::{Declaration, High, Item};
use crate::reference::{MAX_SUGGESTIONS, is_requisite};

/// The positions of a block and of one of its declarations.
pub type Address = (usize, usize);

/// Finds declarations the way `extend`, `use` and the `_in` requisites name them.
pub struct Finder<'a> {
    high: &'a High,
    /// Salt takes the value of any argument for a name. Each entry has that argument's key.
    by_value: HashMap<&'a str, Vec<(&'a str, Address)>>,
    by_sls: HashMap<&'a str, Vec<Address>>,
}

impl<'a> Finder<'a> {
    pub fn new(high: &'a High) -> Self {
        let mut finder = Self { high, by_value: HashMap::new(), by_sls: HashMap::new() };
        for (outer, block) in high.blocks.values().enumerate() {
            for (inner, declaration) in block.declarations.iter().enumerate() {
                finder.by_sls.entry(block.sls.as_deref().unwrap_or_default()).or_default().push((outer, inner));
                for (key, value) in declaration.items.iter().filter_map(Item::argument) {
                    if let Value::Str(value) = value {
                        finder.by_value.entry(value).or_default().push((key, (outer, inner)));
                    }
                }
            }
        }
        finder
    }

    /// By ID, or else by `name`, or else by any other argument.
    pub fn in_module(&self, module: &str, name: &str) -> Vec<Address> {
        let by_id =
            self.high.blocks.get_full(name).and_then(|(outer, _, block)| Some((outer, block.position_of(module)?)));
        if let Some(address) = by_id {
            return vec![address];
        }
        let is_of_module = |address| self.high.declaration(address).is_some_and(|found| found.module == module);
        let found: Vec<_> = self.with_value(name).filter(|&(_, address)| is_of_module(address)).collect();
        let is_named = found.iter().any(|(key, _)| *key == "name");
        found.into_iter().filter(|(key, _)| *key == "name" || !is_named).map(|(_, address)| address).collect()
    }

    /// The first declaration with this ID, or else with this `name`.
    pub fn anywhere(&self, name: &str) -> Option<Address> {
        let by_name = || self.with_value(name).find(|(key, _)| *key == "name").map(|(_, address)| address);
        self.high.blocks.get_index_of(name).map(|outer| (outer, 0)).or_else(by_name)
    }

    pub fn in_sls(&self, sls: &str) -> Vec<Address> {
        self.by_sls.get(sls).cloned().unwrap_or_default()
    }

    fn with_value(&self, value: &str) -> impl Iterator<Item = (&'a str, Address)> {
        self.by_value.get(value).into_iter().flatten().copied()
    }
}

impl High {
    pub(super) fn declaration(&self, (outer, inner): Address) -> Option<&Declaration> {
        self.blocks.get_index(outer)?.1.declarations.get(inner)
    }

    pub(super) fn declaration_mut(&mut self, (outer, inner): Address) -> Option<&mut Declaration> {
        self.blocks.get_index_mut(outer)?.1.declarations.get_mut(inner)
    }

    /// The end of a message about a name that means `count` states, where it has to mean one.
    pub(super) fn describe_miss(&self, name: &str, count: usize, faults: &Faults) -> String {
        match count {
            0 if faults.0.len() >= MAX_SUGGESTIONS => "is not part of this run".into(),
            0 => format!("is not part of this run{}", did_you_mean(name, self.blocks.keys().map(String::as_str))),
            _ => format!("is the name of {count} states; use an ID"),
        }
    }

    pub(super) fn apply_extensions(&mut self, faults: &mut Faults) {
        let mut extensions = std::mem::take(&mut self.extensions);
        extensions.retain(|(_, extension)| !excludes_sls(&self.exclusions, extension));
        if extensions.is_empty() {
            return;
        }
        let finder = Finder::new(self);
        let mut resolved = Vec::new();
        for (name, extension) in extensions {
            let Some(first) = extension.declarations.first() else { continue };
            let found = match self.blocks.get_index_of(&name) {
                Some(outer) => vec![(outer, 0)],
                None => finder.in_module(&first.module, &name),
            };
            if let [(outer, _)] = found[..] {
                resolved.push((outer, extension));
            } else if !self.has_gaps {
                let why = self.describe_miss(&name, found.len(), faults);
                let fault = extension.place.fault(format!("cannot extend '{name}', which {why}"));
                faults.push(if found.is_empty() { fault.of_kind(FaultKind::Dangling(name)) } else { fault });
            }
        }
        for (outer, extension) in resolved {
            let Some((_, block)) = self.blocks.get_index_mut(outer) else { continue };
            for addition in extension.declarations {
                match block.declarations.iter_mut().find(|known| known.module == addition.module) {
                    Some(known) => addition.items.into_iter().for_each(|item| known.absorb(item)),
                    None => block.declarations.push(addition),
                }
            }
        }
    }
}

impl Declaration {
    /// A requisite adds to the one that is there; a function or any other argument replaces its like.
    pub(super) fn absorb(&mut self, new: Item) {
        let mut is_absorbed = false;
        for old in &mut self.items {
            match (old.key(), new.key()) {
                (Some(old_key), Some(key)) if old_key == key && is_requisite(key) => old.append_entries(&new),
                (Some(old_key), Some(key)) if old_key == key => *old = new.clone(),
                (Some("names"), Some("name")) => {
                    *old = new.clone();
                    continue;
                }
                _ if old.value.as_str().is_some() && new.value.as_str().is_some() => *old = new.clone(),
                _ => continue,
            }
            is_absorbed = true;
        }
        if !is_absorbed {
            self.items.push(new);
        }
    }
}

impl Item {
    fn append_entries(&mut self, other: &Self) {
        let own = self.value.as_map_mut().and_then(|map| map.first_mut());
        if let (Some((_, Value::List(entries))), Some((_, Value::List(more)))) = (own, other.argument()) {
            entries.extend_from_slice(more);
            self.entry_places.extend_from_slice(&other.entry_places);
        }
    }
}

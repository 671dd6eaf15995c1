//! The arguments that change another state's declaration: `require_in` and its like, `use` and `use_in`.

use brine_functions::{Fault, FaultKind, Faults, Place};
use brine_value::{Value, map};

use super::exclude::excludes_sls;
use super::extend::{Address, Finder};
use super::{Declaration, High, Item};
use crate::budget::{Budget, size_of_value};
use crate::reference::Reference;
use crate::settings::Settings;

/// Those whose `_in` form becomes the plain form on its target.
const REVERSIBLE: [&str; 5] = ["require", "watch", "prereq", "onfail", "onchanges"];

/// Salt writes a reversed requisite once more for each later entry of its list, and `state.show_sls` shows that.
/// Following it without a bound would take quadratic room.
const MAX_REPEATS: usize = 32;

enum Change {
    Add(Item),
    Warn(Fault),
}

/// A declaration that has such an argument.
struct Source<'a> {
    id: &'a str,
    address: Address,
    declaration: &'a Declaration,
}

struct Collector<'a> {
    high: &'a High,
    finder: Finder<'a>,
    changes: Vec<(Address, Change)>,
    budget: Budget,
    faults: &'a mut Faults,
}

impl High {
    /// All are read before any takes effect, so `use` does not chain.
    pub(super) fn apply_reverse_requisites(&mut self, settings: &Settings, faults: &mut Faults) {
        let mut collector =
            Collector { high: self, finder: Finder::new(self), changes: Vec::new(), budget: Budget::default(), faults };
        let blocks = self.blocks.iter().enumerate().filter(|(_, (_, block))| !excludes_sls(&self.exclusions, block));
        for (outer, (id, block)) in blocks {
            for (inner, declaration) in block.declarations.iter().enumerate() {
                let source = Source { id, address: (outer, inner), declaration };
                for item in &declaration.items {
                    match item.argument() {
                        Some((key, list)) if reaches_out(key) && !settings.is_disabled(key) => {
                            collector.collect(&source, item, key, list);
                        }
                        _ => {}
                    }
                }
            }
        }
        if collector.budget.is_exceeded() {
            return;
        }
        for (address, change) in collector.changes {
            match (self.declaration_mut(address), change) {
                (Some(declaration), Change::Add(item)) => declaration.absorb(item),
                (Some(declaration), Change::Warn(warning)) => declaration.warnings.push(warning),
                (None, _) => {}
            }
        }
    }
}

impl Collector<'_> {
    fn collect(&mut self, source: &Source<'_>, item: &Item, key: &str, list: &Value) {
        let entries = match list {
            Value::List(entries) => entries.clone(),
            Value::Map(pairs) => {
                pairs.iter().map(|(scope, name)| map! { scope.clone() => name.clone() }.into()).collect()
            }
            Value::Null => Vec::new(),
            _ => return self.warn(source, item.place.fault(format!("'{key}' takes a list, so it has no effect"))),
        };
        let mut groups = Vec::new();
        for (position, entry) in entries.iter().enumerate() {
            let place = item.entry_place(position);
            let found = self.find(source, key, entry, place);
            groups
                .extend(self.faults.note(found).flatten().map(|targets| (targets, place, entry.get("sls").is_some())));
        }
        for (position, (targets, place, _)) in groups.iter().enumerate() {
            let later = groups.iter().skip(position + 1).take_while(|(_, _, is_sls)| !is_sls).take(MAX_REPEATS).count();
            let repeats = if list.as_list().is_some() { 1 + later } else { 1 };
            for &target in targets {
                if self.budget.is_exceeded() {
                    return;
                }
                match key.strip_suffix("_in") {
                    None => self.lend(target, source.address),
                    Some("use") => self.lend(source.address, target),
                    Some(requisite) => {
                        let entry = Value::from(map! { &source.declaration.module => source.id });
                        let mut item = Item::new(map! { requisite => vec![entry; repeats] }, (*place).clone());
                        item.entry_places = vec![item.place.clone(); repeats];
                        self.add(target, &item);
                    }
                }
            }
        }
    }

    /// Where Salt passes over an entry that finds nothing, this only warns.
    fn find(
        &mut self,
        source: &Source<'_>,
        key: &str,
        entry: &Value,
        place: &Place,
    ) -> Result<Option<Vec<Address>>, Fault> {
        let Some(reference) = Reference::parse(entry).map_err(|error| place.fault(error.to_string()))? else {
            return Ok(None);
        };
        let (found, has_to_be_one) = match reference.scope {
            None | Some("id") => {
                (self.finder.anywhere(reference.name).into_iter().collect(), reference.scope.is_some())
            }
            Some("sls") => (self.finder.in_sls(reference.name), false),
            Some(module) => (self.finder.in_module(module, reference.name), !key.starts_with("use")),
        };
        let kind = || if found.is_empty() { FaultKind::Dangling(reference.name.into()) } else { FaultKind::Other };
        if has_to_be_one && found.len() != 1 && !self.high.has_gaps {
            let why = self.high.describe_miss(reference.name, found.len(), self.faults);
            return Err(place.fault(format!("'{}' has {key} '{reference}', which {why}", source.id)).of_kind(kind()));
        }
        if found.is_empty() {
            let message = format!("{key} '{reference}' matches no state, so it has no effect");
            self.warn(source, place.fault(message).of_kind(kind()));
            return Ok(None);
        }
        Ok(Some(found))
    }

    /// Copies the arguments that `borrower` has not set itself.
    fn lend(&mut self, lender: Address, borrower: Address) {
        let (Some(from), Some(to)) = (self.high.declaration(lender), self.high.declaration(borrower)) else { return };
        let is_lent = |key: &str| {
            !(reaches_out(key) || REVERSIBLE.contains(&key) || matches!(key, "name" | "names") || to.has(key))
        };
        let single = from.items.iter().filter(|item| item.value.as_map().is_some_and(|map| map.len() == 1));
        let lent = single.filter(|item| item.key().is_some_and(is_lent));
        lent.for_each(|item| self.add(borrower, item));
    }

    fn add(&mut self, target: Address, item: &Item) {
        let size = size_of::<Item>() + size_of_value(&item.value);
        if !self.budget.is_exceeded() && self.faults.note(self.budget.spend(size, &item.place)).is_some() {
            self.changes.push((target, Change::Add(item.clone())));
        }
    }

    fn warn(&mut self, source: &Source<'_>, warning: Fault) {
        self.changes.push((source.address, Change::Warn(warning)));
    }
}

fn reaches_out(key: &str) -> bool {
    matches!(key, "use" | "use_in") || key.strip_suffix("_in").is_some_and(|plain| REVERSIBLE.contains(&plain))
}

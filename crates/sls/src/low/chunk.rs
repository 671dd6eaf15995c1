//! Spreading declarations out into chunks.

use std::collections::HashSet;

use brine_engine::{Library, Step};
use brine_functions::{Fault, FaultKind, Faults, Place};
use brine_value::{Map, Value};
use indexmap::IndexMap;

use crate::budget::{Budget, MAX_STATES, size_of_map};
use crate::high::{Block, Declaration, High, Item};

/// The modules of Salt that have a `mod_watch`. It bears on order, whether or not brine has the module.
const REACTING_MODULES: [&str; 9] = ["at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"];

pub struct Chunk<'a> {
    pub step: Step,
    pub block: &'a Block,
    declaration: &'a Declaration,
    /// Its position under `names`, from 1; otherwise 0.
    pub name_order: usize,
    /// Whether `watch` means more to it than `require`.
    pub reacts: bool,
    /// What Salt would pass over without a word.
    pub warnings: Vec<Fault>,
}

impl Chunk<'_> {
    pub fn place(&self) -> &Place {
        &self.declaration.place
    }

    pub fn place_of(&self, argument: &str) -> &Place {
        self.item_of(argument).map_or(self.place(), |item| &item.place)
    }

    pub fn place_of_entry(&self, argument: &str, position: usize) -> &Place {
        self.item_of(argument).map_or(self.place(), |item| item.entry_place(position))
    }

    fn item_of(&self, argument: &str) -> Option<&Item> {
        let holding = |key| self.declaration.items.iter().rfind(|item| item.value.get(key).is_some());
        holding(argument).or_else(|| holding("names"))
    }
}

pub fn spread<'a>(high: &'a High, library: &Library, faults: &mut Faults) -> Vec<Chunk<'a>> {
    let own = library.all().filter(|state| state.react.is_some()).filter_map(|state| state.name.split('.').next());
    let reacting: HashSet<_> = own.chain(REACTING_MODULES).collect();
    let (mut chunks, mut budget) = (Vec::new(), Budget::default());
    for (id, block) in &high.blocks {
        for declaration in &block.declarations {
            let mut warnings = declaration.warnings.clone();
            let Some(step) = common_step(id, block, declaration, &mut warnings) else { continue };
            let reacts = reacting.contains(declaration.module.as_str());
            let chunk =
                |step, name_order| Chunk { step, block, declaration, name_order, reacts, warnings: warnings.clone() };
            let names = names(declaration, faults);
            let (count, place) = (names.len().max(1), &declaration.place);
            if chunks.len() + count > MAX_STATES {
                faults.push(place.fault(format!("this run has more than the limit of {MAX_STATES} states")));
                return Vec::new();
            }
            let size = step.id.len()
                + size_of_map(&step.arguments)
                + warnings.iter().map(|it| it.message().len()).sum::<usize>();
            if faults.note(budget.spend(size.saturating_mul(count), place)).is_none() {
                return Vec::new();
            }
            if names.is_empty() {
                chunks.push(chunk(step, 0));
                continue;
            }
            for (position, (name, own)) in names.into_iter().enumerate() {
                let mut step = Step { name, ..step.clone() };
                step.arguments.extend(own);
                if let Some(name) = step.arguments.remove("name") {
                    step.name = name.to_string();
                }
                chunks.push(chunk(step, position + 1));
            }
        }
    }
    chunks
}

/// What all the names of a declaration share.
fn common_step(id: &str, block: &Block, declaration: &Declaration, warnings: &mut Vec<Fault>) -> Option<Step> {
    let mut step = Step {
        id: id.to_owned(),
        sls: block.sls.clone(),
        saltenv: block.saltenv.clone(),
        module: declaration.module.clone(),
        function: declaration.functions().last()?.0.to_owned(),
        name: id.to_owned(),
        ..Step::default()
    };
    for Item { value, place, .. } in &declaration.items {
        let mut warn = |message: String| warnings.push(place.fault(message).of_kind(FaultKind::Argument));
        if !matches!(value, Value::Map(_) | Value::Str(_) | Value::Null) {
            warn(format!("{value} is no argument, so it has no effect"));
        }
        for (key, value) in value.as_map().into_iter().flatten() {
            match (key.as_str(), value) {
                (Some("names"), _) => {}
                (Some("name"), Value::Str(name)) => step.name.clone_from(name),
                (Some("name"), other) => {
                    id.clone_into(&mut step.name);
                    warn(format!("the name is {}, not a string, so the ID stands in for it", other.kind()));
                }
                (Some("state" | "fun"), _) => warn(format!("'{key}' has no effect as an argument")),
                _ => {
                    if step.arguments.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != *value) {
                        warn(format!("'{key}' is given more than once, and only the last counts"));
                    }
                }
            }
        }
    }
    Some(step)
}

/// Each entry under `names`, with the arguments that it has to itself.
fn names(declaration: &Declaration, faults: &mut Faults) -> IndexMap<String, Map> {
    let mut names = IndexMap::new();
    for item in &declaration.items {
        for (position, entry) in item.value.get("names").and_then(Value::as_list).into_iter().flatten().enumerate() {
            names.extend(faults.note(parse_name(entry, item.entry_place(position))));
        }
    }
    names
}

fn parse_name(entry: &Value, place: &Place) -> Result<(String, Map), Fault> {
    let (name, items) = match entry.as_map().and_then(|map| map.first()) {
        Some((name, items)) => (name, items.as_list()),
        None => (entry, Some(&[][..])),
    };
    let Value::Str(name) = name else {
        return Err(place
            .fault(format!("the name {name} is {}, not a string", name.kind()))
            .with_hint("put it in quotes"));
    };
    let maps: Option<Vec<_>> = items.and_then(|items| items.iter().map(Value::as_map).collect());
    let maps = maps.ok_or_else(|| place.fault(format!("expected a list of arguments under the name '{name}'")))?;
    Ok((name.clone(), maps.into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())).collect()))
}

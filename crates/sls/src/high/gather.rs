//! Reads SLS files, and all that they include, into high data.

use std::collections::HashSet;

use brine_functions::render::Document;
use brine_functions::{Fault, FaultKind, Faults, TreePath};
use brine_value::{Map, Value, map};
use indexmap::map::Entry;

use super::parse::{Parser, Spot};
use super::{Block, Exclusion, High, Item};
use crate::settings::Settings;
use crate::tree::{MAX_INCLUDE_DEPTH, Mention, Tree, resolve_relative};

/// Where the numbers of `state_auto_order` begin.
const FIRST_ORDER: usize = 10_000;

pub fn gather(tree: &Tree, mentions: &[Mention], settings: &Settings, faults: &mut Faults) -> High {
    let next_order = settings.state_auto_order.then_some(FIRST_ORDER);
    let mut gatherer =
        Gatherer { tree, faults, high: High::default(), seen: HashSet::new(), chain: Vec::new(), next_order };
    mentions.iter().for_each(|mention| gatherer.add(mention));
    High { has_gaps: !gatherer.faults.is_empty(), ..gatherer.high }
}

struct Gatherer<'a> {
    tree: &'a Tree,
    faults: &'a mut Faults,
    high: High,
    /// Environments and names. Each SLS is read once, so files may include one another.
    seen: HashSet<(String, String)>,
    /// The files being read, outermost first.
    chain: Vec<Mention>,
    next_order: Option<usize>,
}

impl Gatherer<'_> {
    fn add(&mut self, pattern: &Mention) {
        for mention in self.faults.note(self.tree.expand(pattern)).into_iter().flatten() {
            if self.seen.insert((mention.saltenv.clone(), mention.sls.clone())) {
                let added = self.add_file(mention);
                self.faults.note(added);
            }
        }
    }

    fn add_file(&mut self, mention: Mention) -> Result<(), Fault> {
        if self.chain.len() > MAX_INCLUDE_DEPTH {
            return Err(mention.place.fault(format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep")));
        }
        let file = self.tree.require(&mention)?;
        let document = self.tree.render(&file, &mention.sls, &Map::new()).map_err(|fault| {
            let places = [&mention].into_iter().chain(self.chain.iter().rev()).map(|link| link.place.clone());
            places.filter(|place| place.line().is_some()).fold(fault, Fault::reached_from)
        })?;

        let first = self.high.blocks.len();
        let includes = self.declare(document, &mention, &file)?;
        let own = first..self.high.blocks.len();
        self.chain.push(mention);
        includes.iter().for_each(|include| self.add(include));
        self.chain.pop();

        // Numbered last, so that what a file includes runs before it.
        let Some(next_order) = &mut self.next_order else { return Ok(()) };
        let blocks = self.high.blocks.get_range_mut(own).into_iter().flat_map(|blocks| blocks.values_mut());
        for declaration in blocks.flat_map(|block| &mut block.declarations).filter(|each| !each.has("order")) {
            declaration.items.push(Item::new(map! { "order" => *next_order }, declaration.place.clone()));
            *next_order += 1;
        }
        Ok(())
    }

    /// Adds a file's own contents, and returns what it includes.
    fn declare(&mut self, document: Document, mention: &Mention, file: &TreePath) -> Result<Vec<Mention>, Fault> {
        let root = Spot::Within(document.origins.root());
        let Value::Map(entries) = document.value else {
            return Err(root.mismatch(format_args!("a mapping of IDs in '{}'", mention.sls), &document.value));
        };
        let included_from = self.chain.iter().rev().map(|link| link.sls.clone()).collect();
        let mut parser =
            Parser { sls: Some(&mention.sls), saltenv: &mention.saltenv, included_from, faults: self.faults };
        let mut includes = Vec::new();
        for (position, (key, value)) in entries.into_iter().enumerate() {
            let spot = root.child(position);
            match (key.as_str(), value) {
                (Some("include"), Value::List(entries)) => {
                    for (position, entry) in entries.iter().enumerate() {
                        includes.extend(parser.faults.note(parse_include(entry, spot.child(position), mention, file)));
                    }
                }
                (Some("exclude"), Value::List(entries)) => {
                    let placed = |(position, entry)| Exclusion { entry, place: spot.child(position).place() };
                    self.high.exclusions.extend(entries.into_iter().enumerate().map(placed));
                }
                (Some("extend"), Value::Map(entries)) => {
                    for (position, (id, body)) in entries.into_iter().enumerate() {
                        let parsed = parser.block(id, body, spot.child(position));
                        let bare = parsed.map(|(id, block)| (id, Block { included_from: Vec::new(), ..block }));
                        self.high.extensions.extend(bare);
                    }
                }
                (Some("include" | "exclude"), other) => {
                    parser.faults.push(spot.mismatch(format_args!("a list under '{key}'"), &other));
                }
                (Some("extend"), other) => parser.faults.push(spot.mismatch("a mapping of IDs under 'extend'", &other)),
                (_, body) => {
                    if let Some((id, block)) = parser.block(key, body, spot) {
                        parser.faults.note(self.high.insert(id, block));
                    }
                }
            }
        }
        Ok(includes)
    }
}

impl High {
    fn insert(&mut self, id: String, block: Block) -> Result<(), Fault> {
        let taken = match self.blocks.entry(id) {
            Entry::Occupied(taken) => taken,
            Entry::Vacant(free) => {
                free.insert(block);
                return Ok(());
            }
        };
        let name = |block: &Block| format!("{}:{}", block.saltenv, block.sls.as_deref().unwrap_or_default());
        let (id, first) = (taken.key(), taken.get());
        let message = format!("the ID '{id}' of SLS '{}' is already used in SLS '{}'", name(&block), name(first));
        Err(block
            .place
            .fault(message)
            .of_kind(FaultKind::DuplicateId)
            .with_hint(format!("the other is at {}; an ID is unique in a run", first.place)))
    }
}

/// `name`, `.relative` or `environment: name`.
fn parse_include(entry: &Value, spot: Spot<'_>, within: &Mention, file: &TreePath) -> Result<Mention, Fault> {
    let (saltenv, name) = match (entry, entry.as_map().and_then(|map| map.last())) {
        (Value::Str(name), _) => (&within.saltenv, name),
        (_, Some((Value::Str(saltenv), Value::Str(name)))) => (saltenv, name),
        _ => return Err(spot.mismatch("the name of an SLS to include", entry)),
    };
    let sls = resolve_relative(name, &within.sls, file);
    let sls = sls.ok_or_else(|| spot.place().fault(format!("the include '{name}' leads out of the tree")))?;
    Ok(Mention { saltenv: saltenv.clone(), sls, place: spot.place() })
}

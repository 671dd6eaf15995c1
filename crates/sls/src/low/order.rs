//! The order of a run: of the actions whose requisites are over, the one with the lowest `order` goes next.
//!
//! An action borrows the order of one that waits directly for it, so a requisite is drawn forward by one link and no
//! more. That, and every tie-break here, is what Salt does.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashSet};

use brine_engine::{Action, Requisite, RequisiteKind};
use brine_functions::{Fault, FaultKind, Faults};
use brine_value::Value;

use super::chunk::Chunk;

/// How far past the highest number `order: last` lies. Negative numbers count back from there.
const LAST: f64 = 1_000_000.0;

/// A longer cycle is shown by its beginning.
const MAX_CYCLE_SHOWN: usize = 20;

pub struct Sorter<'a> {
    chunks: &'a [Chunk<'a>],
    /// As written, until the chunk is first ready; then final.
    orders: Vec<f64>,
    is_final: Vec<bool>,
    /// The order of a chunk that has none.
    default: f64,
    /// The two last tie-breaks.
    labels: Vec<(String, String)>,
}

/// A link to an action that waits. A run may have millions, so it is kept small.
#[derive(Clone, Copy)]
struct Edge {
    step: u32,
    predicts: bool,
    weight: u8,
}

impl Edge {
    fn new(to: Action, kind: RequisiteKind) -> Self {
        Self { step: to.step() as u32, predicts: matches!(to, Action::Predict(_)), weight: weight(kind) }
    }

    fn to(self) -> Action {
        if self.predicts { Action::Predict(self.step as usize) } else { Action::Apply(self.step as usize) }
    }
}

impl<'a> Sorter<'a> {
    pub fn new(chunks: &'a [Chunk<'a>]) -> Self {
        let written = || chunks.iter().map(|chunk| chunk.step.arguments.get("order").unwrap_or(&Value::Null));
        let numbers = written().filter_map(Value::as_int).map(|order| order as f64);
        let default = numbers.fold(1.0, |default, order| if order >= default { order + 100.0 } else { default });
        let number = |order: &Value| match order.as_str() {
            Some("first") => 0.0,
            Some("last") => default + LAST,
            _ => order.as_number().unwrap_or(default),
        };
        let label =
            |Chunk { step, .. }: &Chunk<'_>| (format!("{}{}{}", step.module, step.name, step.function), step.tag());
        let (orders, labels) = (written().map(number).collect(), chunks.iter().map(label).collect());
        Self { chunks, orders, is_final: vec![false; chunks.len()], default, labels }
    }

    /// `sequence` has every chunk. It decides which of several waiting actions lends its order.
    pub fn sort(&mut self, sequence: &[Action]) -> Result<Vec<Action>, Faults> {
        let actions = self.actions(sequence);
        let edges = self.edges(&actions);
        let mut waits = vec![0_usize; edges.len()];
        edges.iter().flatten().for_each(|edge| waits[node(edge.to())] += 1);

        let Self { chunks, orders, is_final, default, labels } = self;
        let mut prioritise = |action: Action| {
            let step = action.step();
            if !std::mem::replace(&mut is_final[step], true) {
                orders[step] += chunks[step].name_order as f64 / 10_000.0;
                orders[step] += if orders[step] < 0.0 { *default + LAST } else { 0.0 };
            }
            let (own, lent) = (orders[step], lent_order(&edges[node(action)], orders));
            Reverse((Order(own.min(lent)), Order(own), &labels[step], action))
        };
        let mut ready: BinaryHeap<_> =
            actions.iter().filter(|&&action| waits[node(action)] == 0).map(|&action| prioritise(action)).collect();
        let mut sorted = Vec::with_capacity(actions.len());
        while let Some(Reverse((.., action))) = ready.pop() {
            sorted.push(action);
            for edge in &edges[node(action)] {
                waits[node(edge.to())] -= 1;
                if waits[node(edge.to())] == 0 {
                    ready.push(prioritise(edge.to()));
                }
            }
        }
        let is_stuck = |action: Action| waits[node(action)] > 0;
        let mut visited = HashSet::new();
        let stuck = actions.iter().filter(|&&action| is_stuck(action));
        Faults(stuck.filter_map(|&start| self.cycle(start, is_stuck, &mut visited)).collect()).or_ok(sorted)
    }

    /// Each chunk's final `order`.
    pub fn into_orders(self) -> Vec<Value> {
        let typed = |(chunk, order): (&Chunk<'_>, f64)| {
            let is_float = chunk.name_order > 0 || matches!(chunk.step.arguments.get("order"), Some(Value::Float(_)));
            if is_float { Value::Float(order) } else { Value::Int(order as i128) }
        };
        self.chunks.iter().zip(self.orders).map(typed).collect()
    }

    /// Every action, in the order in which `sequence` first has its chunk.
    fn actions(&self, sequence: &[Action]) -> Vec<Action> {
        let mut seen = HashSet::new();
        let mut actions = Vec::new();
        for step in sequence.iter().map(|action| action.step()).filter(|&step| seen.insert(step)) {
            actions.extend(self.chunks[step].has(RequisiteKind::Prerequired).then_some(Action::Predict(step)));
            actions.push(Action::Apply(step));
        }
        actions
    }

    /// For each node, the actions that wait for it, in the order in which their requisites are read.
    fn edges(&self, actions: &[Action]) -> Vec<Vec<Edge>> {
        let mut edges = vec![Vec::new(); 2 * self.chunks.len()];
        for &action in actions {
            let chunk = &self.chunks[action.step()];
            let written = chunk.step.requisites.iter().filter(|requisite| requisite.0 != RequisiteKind::Prerequired);
            let mut requisites: Vec<_> =
                written.map(|&Requisite(kind, to)| Requisite(effective(kind, chunk), to)).collect();
            requisites.sort_by_key(|requisite| rank(requisite.0));
            for requisite @ Requisite(kind, target) in requisites {
                edges[node(requisite.awaits())].push(Edge::new(action, kind));
                if let (RequisiteKind::Prereq, Action::Apply(_)) = (kind, action) {
                    edges[node(action)].push(Edge::new(Action::Apply(target), RequisiteKind::Prerequired));
                }
            }
        }
        edges
    }

    /// Each stuck action waits for another, so following them from `start` leads into a cycle. `None` if that is one
    /// that an earlier walk has `visited`.
    fn cycle(&self, start: Action, is_stuck: impl Fn(Action) -> bool, visited: &mut HashSet<Action>) -> Option<Fault> {
        let step_of = |action: Action| &self.chunks[action.step()].step;
        let mut path: Vec<(Action, Requisite)> = Vec::new();
        let mut action = start;
        let is_first = visited.is_empty();
        while visited.insert(action) {
            let Some(next) = step_of(action).requisites_of(action).find(|next| is_stuck(next.awaits())) else { break };
            path.push((action, next));
            action = next.awaits();
        }
        let cycle: Vec<_> = path.into_iter().skip_while(|&(member, _)| member != action).collect();
        if cycle.is_empty() && !is_first {
            return None;
        }
        let mut message = String::from("these requisites form a cycle:");
        for &(member, requisite) in cycle.iter().take(MAX_CYCLE_SHOWN) {
            let (keyword, place) = (requisite.0.keyword(), self.chunks[member.step()].place_of(requisite.0.keyword()));
            let (from, to) = (&step_of(member).id, &step_of(requisite.awaits()).id);
            message += &match requisite.0 {
                RequisiteKind::Prerequired => format!("\n  '{from}' is the prereq of '{to}' ({place})"),
                _ => format!("\n  '{from}' has {keyword} '{to}' ({place})"),
            };
        }
        if cycle.len() > MAX_CYCLE_SHOWN {
            message += &format!("\n  ... and {} more", cycle.len() - MAX_CYCLE_SHOWN);
        }
        Some(self.chunks[action.step()].place().fault(message).of_kind(FaultKind::Cycle))
    }
}

impl Chunk<'_> {
    pub fn has(&self, kind: RequisiteKind) -> bool {
        self.step.requisites.iter().any(|requisite| requisite.0 == kind)
    }
}

fn node(action: Action) -> usize {
    2 * action.step() + usize::from(matches!(action, Action::Predict(_)))
}

/// The lowest order among the waiting actions, leaving out any whose link is lighter than an earlier one.
fn lent_order(edges: &[Edge], orders: &[f64]) -> f64 {
    let (mut heaviest, mut lowest) = (0, f64::INFINITY);
    for edge in edges {
        if edge.weight >= heaviest {
            (heaviest, lowest) = (edge.weight, lowest.min(orders[edge.to().step()]));
        }
    }
    lowest
}

/// What a requisite counts as.
fn effective(kind: RequisiteKind, chunk: &Chunk<'_>) -> RequisiteKind {
    match kind {
        RequisiteKind::Watch if !chunk.reacts => RequisiteKind::Require,
        RequisiteKind::WatchAny if !chunk.reacts => RequisiteKind::RequireAny,
        other => other,
    }
}

fn rank(kind: RequisiteKind) -> Option<usize> {
    RequisiteKind::WRITTEN.iter().position(|&written| written == kind)
}

fn weight(kind: RequisiteKind) -> u8 {
    match kind {
        RequisiteKind::Onfail => 0,
        RequisiteKind::OnfailAny => 1,
        RequisiteKind::OnfailAll => 2,
        RequisiteKind::Require | RequisiteKind::Prerequired => 3,
        RequisiteKind::RequireAny => 4,
        RequisiteKind::Onchanges => 5,
        RequisiteKind::OnchangesAny => 6,
        RequisiteKind::Watch => 7,
        RequisiteKind::WatchAny => 8,
        RequisiteKind::Prereq => 9,
    }
}

/// A number that a heap can hold.
struct Order(f64);

impl Ord for Order {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Order {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Order {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Order {}

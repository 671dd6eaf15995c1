//! What a state would find wrong only at its turn: its sources, its templates, its pillar keys and its calls.

mod sources;
mod templates;

use std::collections::{BTreeSet, HashSet};

use brine_engine::State;
use brine_functions::{Context, Fault, FaultKind};
use brine_sls::survey::Declared;
use brine_value::{Value, lookup};

use super::watched::Watched;

#[derive(Default)]
pub struct Remarks {
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    pub missing_pillar: Vec<Fault>,
    pub templates: BTreeSet<String>,
}

pub fn inspect(context: &Context, tree: &Watched, states: &[Declared]) -> Remarks {
    let accumulators = states.iter().filter(|declared| declared.step.state_name() == "file.accumulated");
    let accumulated: HashSet<_> =
        accumulators.filter_map(|declared| declared.step.arguments.get("filename")?.as_str()).collect();
    let mut remarks = Remarks::default();
    for declared in states {
        let Some(state) = brine_modules::STATES.find(&declared.step.state_name()) else { continue };
        if declared.step.python.is_some() {
            continue;
        }
        let context = Context { saltenv: declared.step.file_environment(), ..context.clone() };
        let mut inspector = Inspector { context, tree, declared, state, remarks: &mut remarks };
        let sources = inspector.sources();
        let template_text = inspector.templates(&sources, accumulated.contains(declared.step.name.as_str()));
        inspector.spare_arguments(template_text.as_deref());
        inspector.pillar_keys();
        inspector.calls();
    }
    remarks
}

struct Inspector<'a> {
    context: Context,
    tree: &'a Watched,
    declared: &'a Declared,
    state: &'static State,
    remarks: &'a mut Remarks,
}

impl<'a> Inspector<'a> {
    fn argument(&self, key: &str) -> Option<&'a Value> {
        self.declared.step.arguments.get(key).filter(|value| value.is_truthy() && self.state.declares(key))
    }

    fn fault(&self, key: &str, kind: FaultKind, problem: impl std::fmt::Display) -> Fault {
        self.declared.place_of(key).fault(format!("{}: {problem}", self.state.name)).of_kind(kind)
    }

    fn pillar_keys(&mut self) {
        let delimiter = self.argument("contents_delimiter").and_then(Value::as_str).unwrap_or(lookup::DELIMITER);
        for key in self.argument("contents_pillar").map(texts_in).unwrap_or_default() {
            if lookup::find(&self.context.pillar, key, delimiter).is_none() {
                let fault =
                    self.fault("contents_pillar", FaultKind::Other, format_args!("the pillar has no key '{key}'"));
                self.remarks.missing_pillar.push(fault);
            }
        }
    }

    fn calls(&mut self) {
        let step = &self.declared.step;
        if step.module != "module" {
            return;
        }
        let keys: Vec<_> = step
            .arguments_for(self.state)
            .named
            .keys()
            .map(Value::to_string)
            .filter(|key| !self.state.declares(key))
            .collect();
        let is_keyed = !keys.is_empty() && keys.iter().all(|key| key.contains('.'));
        let keyed = keys.iter().map(|key| (key.as_str(), key.split(':').next().unwrap_or_default()));
        for (key, function) in if is_keyed { keyed.collect() } else { vec![("name", step.name.as_str())] } {
            if let Err(error) = self.context.function(function)
                && !self.context.has(function)
            {
                let fault = Fault::from(error.within(self.state.name)).at(self.declared.place_of(key).clone());
                self.remarks.faults.push(fault.of_kind(FaultKind::UnknownName));
            }
        }
    }
}

/// An entry of a list may be `address: hash` or `package: address`.
fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Str(text) => vec![text],
        Value::List(items) => items.iter().flat_map(texts_in).collect(),
        Value::Map(entry) => {
            let texts = entry.keys().chain(entry.values()).filter_map(Value::as_str);
            texts.filter(|text| text.contains('/')).take(1).collect()
        }
        _ => Vec::new(),
    }
}

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::{IgnoredKeywords, OneOrMany};
use brine_functions::{Result, arguments, fail};
use brine_value::{Map, Value};

use crate::registry::register_states;
use crate::shared::arguments::{AbsolutePath, shown};

register_states! {
    /// Gathers text for the template of a later `file.managed`, or the block of a later `file.blockreplace`.
    "file.accumulated" => check;
}

arguments! {
    pub struct Accumulated {
        /// The accumulator's name. A template finds its list under `accumulator[name]`.
        name: String,
        /// The file that it is for.
        filename: AbsolutePath,
        /// One item, or a list. An item that the accumulator has is not added again.
        text: OneOrMany<Value>,
        _others: IgnoredKeywords,
    }
}

fn key(file: &AbsolutePath) -> String {
    format!("file.accumulated {}", shown(file))
}

/// It changes nothing on the machine, so all its work is done here, in test mode too.
fn check(turn: &StateContext<'_>, state: Accumulated) -> Result<CheckResult> {
    if state.text.0.is_empty() {
        fail!("the argument 'text' is missing");
    }
    let mut notes = turn.notes.lock();
    let accumulators = notes.entry(key(&state.filename).into()).or_insert_with(|| Map::new().into());
    let items = accumulators.as_map_mut().map(|all| all.entry((&state.name).into()).or_insert(Value::List(Vec::new())));
    if let Some(Value::List(items)) = items {
        for item in state.text.0 {
            if !items.contains(&item) {
                items.push(item);
            }
        }
    }
    Ok(CheckResult::unchanged(format!("Accumulator {} for file {} was charged by text", state.name, state.filename)))
}

/// Each of a file's accumulators, by name.
pub fn for_template(turn: &StateContext<'_>, file: &AbsolutePath) -> Option<Map> {
    turn.notes.lock().get(key(file).as_str())?.as_map().cloned()
}

/// The items of the accumulators that this state requires, or of all the file's if it requires none.
pub fn for_block(turn: &StateContext<'_>, file: &AbsolutePath) -> Vec<String> {
    let accumulators = for_template(turn, file).unwrap_or_default();
    let is_required = |name: &Value| {
        turn.required.iter().any(|step| step.function == "accumulated" && name.as_str() == Some(&step.name))
    };
    let takes_all = !accumulators.keys().any(is_required);
    let taken = accumulators.iter().filter(|(name, _)| takes_all || is_required(name));
    taken.flat_map(|(_, items)| items.as_list().unwrap_or_default()).map(Value::to_string).collect()
}

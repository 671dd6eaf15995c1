//! Output without what differs from one run to the next.

use anyhow::Result;
use brine_value::{Map, Value, map, sorted_entries};
use fancy_regex::Regex;

const VOLATILE_KEYS: [&str; 5] = ["pid", "jid", "duration", "start_time", "_stamp"];
const VOLATILE_TEXT: &str = r"(Started:|Duration:|Total run time:|pid:)\s+[\d:.]+( m?s)?";

pub fn of_text(text: &str) -> Result<Value> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    Ok(Regex::new(VOLATILE_TEXT)?.replace_all(&text, "$1").lines().collect())
}

/// How much of a state's `changes` counts.
#[derive(Clone, Copy)]
pub enum Changes {
    Whole,
    WhetherAny,
}

/// The JSON documents in `text`, merged into one where there is one for each host.
pub fn of_json(text: &str, changes: Changes) -> Value {
    let Ok(documents) = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>() else {
        return map! { "not json" => text }.into();
    };
    let merged = match documents.iter().map(Value::as_map).collect::<Option<Vec<_>>>() {
        Some(maps) => Value::Map(maps.into_iter().flat_map(Map::clone).collect()),
        None => Value::List(documents),
    };
    of_data(&merged, changes)
}

fn of_data(value: &Value, changes: Changes) -> Value {
    match value {
        Value::Map(run) if is_state_run(run) => {
            let mut states: Vec<_> = run.iter().collect();
            states.sort_by_key(|(_, state)| state.get("__run_num__").and_then(Value::as_int).unwrap_or(0));
            states.into_iter().map(|(key, state)| of_state(key, state, changes)).collect()
        }
        Value::Map(map) => {
            let lasting = sorted_entries(map, true)
                .into_iter()
                .filter(|(key, _)| !key.as_str().is_some_and(|key| VOLATILE_KEYS.contains(&key)));
            Value::Map(lasting.map(|(key, item)| (key.clone(), of_data(item, changes))).collect())
        }
        Value::List(items) => items.iter().map(|item| of_data(item, changes)).collect(),
        scalar => scalar.clone(),
    }
}

fn is_state_run(map: &Map) -> bool {
    let is_tag = |key: &Value| key.as_str().is_some_and(|key| key.contains("_|-"));
    !map.is_empty() && map.iter().all(|(key, state)| is_tag(key) && state.get("result").is_some())
}

fn of_state(key: &Value, state: &Value, changes: Changes) -> Map {
    let made = state.get("changes").unwrap_or(&Value::Null);
    let made = match changes {
        Changes::Whole => of_data(made, changes),
        Changes::WhetherAny => made.is_truthy().into(),
    };
    map! { "state" => key.clone(), "result" => state.get("result").cloned(), "changes" => made }
}

//! A state run, read from the data that a host returned.

use brine_value::{Map, Value};

pub(super) struct State<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub function: String,
    /// `None` for a change that test mode held back.
    pub result: Option<bool>,
    pub changes: &'a Value,
    pub fields: &'a Map,
}

/// The states in the order in which they ran, if `value` holds nothing else.
pub(super) fn states(value: &Value) -> Option<Vec<State<'_>>> {
    let mut states =
        value.as_map()?.iter().map(|(key, fields)| State::read(key, fields)).collect::<Option<Vec<_>>>()?;
    states.sort_by_key(|state| state.fields.get("__run_num__").and_then(Value::as_int));
    Some(states)
}

impl<'a> State<'a> {
    fn read(key: &'a Value, fields: &'a Value) -> Option<Self> {
        let (module, rest) = key.as_str()?.split_once("_|-")?;
        let (id, rest) = rest.split_once("_|-")?;
        let (name, function) = rest.rsplit_once("_|-")?;
        let fields = fields.as_map()?;
        let result = match fields.get("result")? {
            Value::Null => None,
            result => Some(result.as_bool()?),
        };
        let changes = fields.get("changes").unwrap_or(&Value::Null);
        Some(Self { id, name, function: format!("{module}.{function}"), result, changes, fields })
    }

    /// A field as text, which is empty if the field is missing.
    pub fn text(&self, field: &str) -> String {
        self.fields.get(field).map(Value::to_string).unwrap_or_default()
    }

    pub fn milliseconds(&self) -> f64 {
        self.text("duration").trim_end_matches(" ms").parse().unwrap_or_default()
    }

    pub fn warnings(&self) -> Option<String> {
        Some(match self.fields.get("warnings")? {
            Value::List(warnings) => warnings.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
            warning => warning.to_string(),
        })
    }

    /// What each host returned, if this is an orchestration step that applied states.
    pub fn host_returns(&self) -> Option<&'a Map> {
        self.changes.get("ret")?.as_map().filter(|_| self.changes.get("out") == Some(&"highstate".into()))
    }

    /// The master's own run, if this is a step that started another orchestration.
    pub fn inner_orchestration(&self) -> Option<&'a Map> {
        let is_orchestration = matches!(self.text("name").as_str(), "state.orch" | "state.orchestrate" | "state.sls");
        self.changes.get("return")?.get("data")?.as_map().filter(|_| is_orchestration)
    }
}

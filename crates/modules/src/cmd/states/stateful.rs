//! Commands that say themselves whether they changed anything: in a JSON object, or a last line of `name=value` pairs.

use brine_engine::{Outcome, Report};
use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::{Map, Value, json};

use crate::cmd::invocation::{Completion, split_words};

pub struct Stateful {
    pub is_on: bool,
    /// What to run in test mode.
    pub test_name: Option<String>,
}

impl FromArgument for Stateful {
    const REQUIRED: bool = false;

    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        let test_name = value.as_list().and_then(|options| options.first()?.get("test_name"));
        Ok(Self { is_on: value.is_truthy(), test_name: test_name.cloned().map(String::from_argument).transpose()? })
    }
}

pub fn interpret(outcome: Outcome, done: Completion) -> Report {
    if done.stdout.is_empty() {
        return Report::new(outcome, done.stderr);
    }
    read_claims(outcome, &done).unwrap_or_else(|error| Report::failed(error.to_string()).with_changes(done.into()))
}

fn read_claims(outcome: Outcome, done: &Completion) -> Result<Report> {
    let (earlier_output, mut claims) = match json::load(&done.stdout) {
        Ok(Value::Map(claims)) => ("", claims),
        Ok(other) => fail!("a stateful command's JSON has to be an object, but is {}", other.kind()),
        Err(_) => {
            let output = done.stdout.trim_end();
            let (earlier, last_line) = output.rsplit_once('\n').unwrap_or(("", output));
            let Some(claims) = pairs(last_line) else {
                fail!("a stateful command's output has to be JSON, or end with a line of name=value pairs");
            };
            (earlier, claims)
        }
    };
    let comment = claims.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    let report = Report::new(outcome, comment);
    match claims.get("changed").map_or("no".into(), |changed| changed.to_string().to_lowercase()).as_str() {
        "false" | "no" | "0" => return Ok(report),
        "true" | "yes" | "1" => {}
        other => fail!("a stateful command's 'changed' has to be yes or no, but is '{other}'"),
    }
    for (key, value) in Map::from(done.clone()) {
        claims.entry(key).or_insert(value);
    }
    claims.insert("stdout", earlier_output);
    Ok(report.with_changes(claims))
}

fn pairs(line: &str) -> Option<Map> {
    split_words(line).ok()?.iter().map(|word| word.split_once('=')).collect()
}

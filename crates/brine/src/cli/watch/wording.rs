//! How states, hosts and times are put into words. All that comes from here is safe to show.

use std::time::Duration;

use brine_value::{Map, Value};
use console::truncate_str;

use crate::cli::masking::presentable;
use crate::output::Colour;

const NAME_WIDTH: usize = 40;
const LABEL_WIDTH: usize = 120;
const CAUSE_LINES: usize = 6;
const CAUSE_WIDTH: usize = 400;

/// What became of a state or a host, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Succeeded,
    Unchanged,
    WouldChange,
    Changed,
    Unreachable,
    Failed,
}

impl Fate {
    pub fn of_state(result: &Map) -> Self {
        match result.get("result") {
            Some(Value::Bool(true)) if result.get("changes").is_some_and(Value::is_truthy) => Self::Changed,
            Some(Value::Bool(true)) => Self::Unchanged,
            Some(Value::Null) => Self::WouldChange,
            _ => Self::Failed,
        }
    }

    /// In the colours of the state report.
    pub fn word(self) -> (Colour, &'static str) {
        match self {
            Self::Succeeded => (Colour::Green, "succeeded"),
            Self::Unchanged => (Colour::Green, "unchanged"),
            Self::WouldChange => (Colour::BoldYellow, "would change"),
            Self::Changed => (Colour::Cyan, "changed"),
            Self::Unreachable => (Colour::Red, "unreachable"),
            Self::Failed => (Colour::Red, "failed"),
        }
    }
}

fn within(text: &str, width: usize) -> String {
    let words = presentable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    truncate_str(&words, width, "...").into_owned()
}

pub fn one_line(text: &str) -> String {
    within(text, LABEL_WIDTH)
}

/// As `file.managed motd (/etc/motd)`.
pub fn state(tag: &str) -> String {
    let [module, id, name, function] = tag.split("_|-").collect::<Vec<_>>()[..] else { return one_line(tag) };
    let label = one_line(&format!("{module}.{function} {id}"));
    if name == id { label } else { format!("{label} ({})", within(name, NAME_WIDTH)) }
}

pub fn duration_of(result: &Map) -> Duration {
    let milliseconds = result.get("duration").and_then(Value::as_number).unwrap_or_default();
    Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or_default()
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// Why a state or a function failed: a command's status and last words, or else the comment or the data.
pub fn cause(failure: &Value) -> Vec<String> {
    let command = failure.get("changes").unwrap_or(failure);
    if let Some(status) = command.get("retcode").and_then(Value::as_int).filter(|&status| status != 0) {
        let said = ["stderr", "stdout"].into_iter().filter_map(|key| command.get(key)).find(|said| said.is_truthy());
        return [format!("exit status {status}")].into_iter().chain(said.into_iter().flat_map(excerpt)).collect();
    }
    excerpt(failure.get("comment").unwrap_or(failure))
}

/// The first and the last lines of a long text.
fn excerpt(value: &Value) -> Vec<String> {
    let parts = value.as_list().unwrap_or(std::slice::from_ref(value));
    let text = presentable(&parts.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    let mut lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    if lines.len() > CAUSE_LINES + 1 {
        lines.splice(CAUSE_LINES / 2..lines.len() - CAUSE_LINES / 2, ["..."]);
    }
    lines.into_iter().map(|line| truncate_str(line, CAUSE_WIDTH, "...").into_owned()).collect()
}

//! The report of a state run: each state's outcome, then a summary.

mod run;
mod summary;

use brine_value::{Map, Value, map};

use super::text::{self, Colour, Pen, printable, spaces};
use super::{Detail, Options, nested};
use run::State;
use summary::Summary;

/// The column at which a state's values start.
const MARGIN: usize = 14;

pub(super) fn render(options: &Options, returns: &Map) -> String {
    Report { options, pen: options.pen(), depth: 1 }.hosts(returns)
}

#[derive(Clone, Copy)]
struct Report<'a> {
    options: &'a Options,
    pen: Pen,
    /// 1, and one more for each orchestration that this one runs within.
    depth: usize,
}

/// Text that a pen wrote, and whether it tells of any change.
struct Section {
    text: String,
    changed: bool,
}

impl Report<'_> {
    fn hosts(self, returns: &Map) -> String {
        returns.iter().map(|(host, value)| self.host(host, value).text).collect::<Vec<_>>().join("\n")
    }

    fn host(self, host: &Value, value: &Value) -> Section {
        if let Some(states) = run::states(value) {
            return self.run(&host.to_string(), &states);
        }
        let errors = value.as_list().and_then(|items| items.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
        match errors {
            Some(errors) if !errors.is_empty() => {
                Section { text: self.errors(&host.to_string(), &errors), changed: false }
            }
            // What an orchestration's function step returns always counts as a change.
            _ => Section { text: nested::render(self.pen, &map! { host.clone() => value.clone() }, 0), changed: true },
        }
    }

    fn errors(self, host: &str, errors: &[&str]) -> String {
        let red = |text: &str| self.pen.write(Colour::BoldRed, text);
        let heading = format!("{}\n    {}", red(&format!("{host}:")), red("Data failed to compile:"));
        errors.iter().fold(heading, |text, error| text + "\n" + &red(&format!("----------\n    {error}")))
    }

    fn run(self, host: &str, states: &[State]) -> Section {
        let mut summary = Summary::default();
        let mut lines = Vec::new();
        for state in states {
            let changes = self.changes(state);
            summary.count(state, changes.changed);
            let colour = match state.result {
                Some(false) => Colour::Red,
                None => Colour::BoldYellow,
                Some(true) if changes.changed => Colour::Cyan,
                Some(true) => Colour::Green,
            };
            match self.detail(state, changes.changed) {
                None => {}
                Some(Shown::Terse) => lines.push(self.terse(state, colour)),
                Some(Shown::Full) => {
                    lines.extend(self.full(state, colour, &changes));
                    summary.warned += usize::from(state.fields.contains_key("warnings"));
                }
            }
        }
        lines.insert(0, self.pen.write(summary.host_colour(), &format!("{host}:")));
        lines.extend(summary.lines(self.pen, host, self.options.state_output_profile));
        Section { text: lines.join("\n"), changed: summary.changed > 0 }
    }

    fn detail(self, state: &State, changed: bool) -> Option<Shown> {
        let options = self.options;
        let uneventful = state.result == Some(true) && !changed;
        if uneventful && (options.state_output_diff || !options.state_verbose) {
            return None;
        }
        match options.state_output.detail {
            Detail::Terse => Some(Shown::Terse),
            Detail::Mixed if state.result != Some(false) => Some(Shown::Terse),
            Detail::Changes if uneventful => Some(Shown::Terse),
            Detail::Filter if options.state_output_terse.contains(&state.result) => Some(Shown::Terse),
            Detail::Filter if options.state_output_exclude.contains(&state.result) => None,
            _ => Some(Shown::Full),
        }
    }

    fn name<'s>(self, state: &State<'s>) -> &'s str {
        if self.options.state_output.by_id { state.id } else { state.name }
    }

    fn is_timed(self, state: &State) -> bool {
        self.options.state_output_profile && state.fields.contains_key("start_time")
    }

    fn full(self, state: &State, colour: Colour, changes: &Section) -> Vec<String> {
        let new_line = format!("\n{}", spaces(MARGIN));
        let field = |label: &str, text: &str| format!("    {}", self.pen.write(colour, &format!("{label:>8}: {text}")));
        let mut lines =
            vec![self.pen.write(colour, "----------"), field("ID", state.id), field("Function", &state.function)];
        if self.name(state) != state.id {
            lines.push(field("Name", state.name));
        }
        lines.push(field("Result", &state.text("result")));
        lines.push(field("Comment", &printable(state.text("comment").trim()).replace('\n', &new_line)));
        if self.is_timed(state) {
            let duration = state.text("duration");
            lines.push(field("Started", &state.text("start_time")));
            lines.push(field("Duration", &if duration.is_empty() { duration } else { duration + " ms" }));
        }
        if state.text("__runtime__") == "python" {
            lines.push(field("Runtime", "Python"));
        }
        lines.push(self.pen.around(colour, &format!("     Changes:   {}", changes.text)));
        if let Some(warnings) = state.warnings() {
            let warnings = text::reflow(&warnings, 80 - MARGIN).join(&new_line);
            lines.push(format!("   {}", self.pen.write(Colour::BoldRed, &format!(" Warnings: {warnings}"))));
        }
        lines
    }

    fn terse(self, state: &State, colour: Colour) -> String {
        let outcome = match state.result {
            Some(false) => "Failed",
            None => "Differs",
            Some(true) if state.changes.is_truthy() => "Changed",
            Some(true) => "Clean",
        };
        let mut line = format!(" Name: {} - Function: {} - Result: {outcome}", self.name(state), state.function);
        if self.is_timed(state) {
            line += &format!(" - Started: {} - Duration: {} ms", state.text("start_time"), state.text("duration"));
        }
        let warnings = state.warnings().map(|text| self.pen.write(Colour::BoldRed, &format!("Warnings:\n{text}")));
        format!("{} {}", warnings.unwrap_or_default(), self.pen.write(colour, &line))
    }

    fn changes(self, state: &State) -> Section {
        if let Some(returns) = state.inner_orchestration() {
            let report = Self { depth: self.depth + 1, ..self }.hosts(returns);
            return Section { text: indented(&format!("\n{report}"), MARGIN * self.depth), changed: true };
        }
        if let Some(returns) = state.host_returns() {
            let hosts: Vec<_> =
                returns.iter().map(|(host, value)| Self { depth: 1, ..self }.host(host, value)).collect();
            let text = hosts.iter().map(|host| format!("\n{}", indented(&host.text, MARGIN))).collect();
            return Section { text, changed: hosts.iter().any(|host| host.changed) };
        }
        let text = match state.changes {
            nothing if !nothing.is_truthy() => String::new(),
            Value::Map(changes) => format!("\n{}", nested::render(self.pen, changes, MARGIN).trim_end()),
            other => format!("Invalid Changes data: {}", printable(&other.to_string())),
        };
        Section { text, changed: state.changes.is_truthy() }
    }
}

enum Shown {
    Terse,
    Full,
}

fn indented(text: &str, columns: usize) -> String {
    spaces(columns) + &text.replace('\n', &format!("\n{}", spaces(columns)))
}

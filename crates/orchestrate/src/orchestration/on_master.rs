//! The steps that call other functions of `brine run`.

use brine_engine::{ApplyContext, CheckResult, Intent, Report, State, StateContext, states};
use brine_functions::arguments::{FromArgument, Ignored, IgnoredKeywords, Keywords};
use brine_functions::{Args, Error, Result, Return, arguments, fail};
use brine_master::on_own_thread;
use brine_value::{Map, Value, map};

use crate::nesting::MAX_AT_ONCE;
use crate::orchestrator::Orchestrator;

pub const STATES: &[State] = states! {
    /// Calls a Salt runner function, such as another orchestration.
    "salt.runner" => check_one;
    /// Calls several Salt runner functions at once.
    "salt.parallel_runners" => check_several;
};

arguments! {
    struct OneStep {
        /// The Salt runner function.
        name: String,
        arg: Option<Vec<Value>>,
        kwarg: Option<Map>,
        /// An orchestration's environment.
        saltenv: Option<String>,
        /// Further named arguments of the function.
        named: Keywords,
    }

    struct SeveralSteps {
        /// Only a label.
        _name: Ignored,
        /// For each label, a list with the function's `name` and its `kwarg`. The label serves as the name.
        runners: Value,
        _others: IgnoredKeywords,
    }

    struct Entry {
        name: Option<String>,
        kwarg: Option<Map>,
    }
}

#[derive(Clone)]
struct Call {
    function: String,
    args: Args,
}

fn check_one(turn: &StateContext<'_>, step: OneStep) -> Result<CheckResult> {
    let takes_saltenv = Orchestrator::of(turn.context)?
        .find(&step.name)?
        .is_none_or(|function| function.params.iter().any(|param| param.name() == "saltenv" || !param.is_single()));
    let mut named: Map = step.kwarg.into_iter().flatten().chain(step.named.0).collect();
    named.extend(step.saltenv.filter(|_| takes_saltenv).map(|saltenv| ("saltenv".into(), saltenv.into())));
    Ok(CheckResult::needs_change(Call {
        function: step.name,
        args: Args { positional: step.arg.unwrap_or_default(), named },
    }))
}

impl Intent for Call {
    fn converges(&self) -> bool {
        false
    }

    fn preview(&self) -> Report {
        Report::would_change(format!("Runner function '{}' would be executed.", self.function))
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        let Return { value, failed } = Orchestrator::of(turn.context)?.run_on_master(&self.function, self.args)?;
        let comment = |end| format!("Runner function '{}' {end}.", self.function);
        let report = if failed { Report::failed(comment("failed")) } else { Report::succeeded(comment("executed")) };
        Ok(report.with_changes(map! { "return" => value }))
    }
}

/// Calls by their labels.
struct Calls(Vec<(String, Call)>);

fn check_several(turn: &StateContext<'_>, step: SeveralSteps) -> Result<CheckResult> {
    let orchestrator = Orchestrator::of(turn.context)?;
    let entries = match step.runners {
        Value::Map(entries) if entries.len() > MAX_AT_ONCE => fail!("runners: at most {MAX_AT_ONCE} can run at once"),
        Value::Map(entries) if !entries.is_empty() => entries,
        Value::Str(function) => map! { function => Value::Null },
        _ => fail!("runners: expected a function's name, or a mapping of at least one"),
    };
    let call = |(label, entry): (Value, Value)| {
        let label = label.to_string();
        let call = read_entry(orchestrator, &label, entry)
            .map_err(|error| Error::during(format_args!("runners: {label}"), error))?;
        Ok((label, call))
    };
    Ok(CheckResult::needs_change(Calls(entries.into_iter().map(call).collect::<Result<_>>()?)))
}

fn read_entry(orchestrator: &Orchestrator, label: &str, entry: Value) -> Result<Call> {
    let parts = brine_functions::arguments::OneOrMany::<Map>::from_argument(entry)?.0;
    let entry: Entry = brine_functions::Arguments::bind(Args::named(parts.into_iter().flatten().collect()))?;
    let function = entry.name.unwrap_or_else(|| label.into());
    orchestrator.find(&function)?;
    Ok(Call { function, args: Args::named(entry.kwarg.unwrap_or_default()) })
}

impl Intent for Calls {
    fn converges(&self) -> bool {
        false
    }

    fn preview(&self) -> Report {
        let labels: Vec<_> = self.0.iter().map(|(label, _)| label.as_str()).collect();
        Report::would_change(format!("Runners {} would be executed.", labels.join(", ")))
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        let orchestrator = Orchestrator::of(turn.context)?;
        let start = |(_, call): &(String, Call)| {
            let (orchestrator, call) = (orchestrator.clone(), call.clone());
            on_own_thread(move || orchestrator.run_on_master(&call.function, call.args))
        };
        let running: Vec<_> = self.0.iter().map(start).collect();
        let (mut by_label, mut failures) = (Map::new(), Vec::new());
        for ((label, _), running) in self.0.iter().zip(running) {
            let returned = orchestrator.block_on(running).flatten();
            let Return { value, failed } =
                returned.unwrap_or_else(|error| Return { value: error.to_string().into(), failed: true });
            failures.extend(failed.then_some(label.as_str()));
            by_label.insert(label, value);
        }
        let report = match failures[..] {
            [] => Report::succeeded("All runner functions executed successfully."),
            [only] => Report::failed(format!("Runner {only} failed.")),
            _ => Report::failed(format!("Runners {} failed.", failures.join(", "))),
        };
        Ok(report.with_changes(changes(by_label)))
    }
}

/// Of orchestrations, only what they changed, so that `onchanges` can follow them.
fn changes(by_label: Map) -> Map {
    let data = |value: &Value| value.get("outputter").and(value.get("data")).map(changes_within);
    match by_label.iter().map(|(label, value)| Some((label.clone(), data(value)?))).collect::<Option<Map>>() {
        Some(changed) => changed.into_iter().filter(|(_, changes)| changes.is_truthy()).collect(),
        None => map! { "ret" => by_label },
    }
}

fn changes_within(value: &Value) -> Value {
    if let Some(changes) = value.get("changes") {
        return changes.get("out").and(changes.get("ret")).unwrap_or(changes).clone();
    }
    let inner = value.as_map().into_iter().flatten().map(|(key, value)| (key.clone(), changes_within(value)));
    inner.filter(|(_, changes)| changes.is_truthy()).collect::<Map>().into()
}

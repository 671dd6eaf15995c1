use brine_engine::{CheckResult, Intent, Report, State, StateContext, states};
use brine_functions::arguments::{IgnoredKeywords, OneOrMany, Only, Unsupported};
use brine_functions::{Args, Result, arguments};
use brine_value::{Map, Value, map};

use super::hosts::{Batch, Expression, Rollout, RosterKind, Seconds, target};
use brine_master::{JobRequest, TargetKind};
use brine_store::event::HostReturn;

pub const STATES: &[State] = states! {
    /// Calls an execution function on hosts. It fails where the function does, or returns false.
    "salt.function" => check;
};

arguments! {
    struct Step {
        /// The function.
        name: String,
        tgt: Expression,
        tgt_type: TargetKind = TargetKind::Glob,
        /// Every host is reached over SSH.
        _ssh: Only<true>,
        /// The kind of roster to read, in place of the config's.
        roster: Option<RosterKind>,
        /// A list. Text is split at its blanks.
        arg: Option<Value>,
        kwarg: Option<Map>,
        /// How many hosts to take at a time, as a count or a percentage.
        batch: Option<Batch>,
        /// Seconds between batches.
        batch_wait: Option<Seconds>,
        /// Take only this many hosts, chosen at random.
        subset: Option<usize>,
        /// Start no further batch once the step has failed.
        failhard: bool = false,
        /// Hosts whose failure does not count.
        fail_minions: OneOrMany<String>,
        /// How many hosts may fail.
        allow_fail: usize = 0,
        /// Whether a host that cannot be reached counts as a failure.
        expect_minions: bool = true,
        /// A function on the master that is given each return, and is true where that is a success.
        fail_function: Option<String>,
        /// Seconds allowed for connecting, where the roster gives none.
        timeout: Option<Seconds>,
        _ret: Unsupported,
        _ret_config: Unsupported,
        _ret_kwargs: Unsupported,
        _others: IgnoredKeywords,
    }
}

struct Call {
    rollout: Rollout,
    order: JobRequest,
    fail_function: Option<String>,
}

fn check(turn: &StateContext<'_>, step: Step) -> Result<CheckResult> {
    let positional = match step.arg {
        None => Vec::new(),
        Some(Value::List(items)) => items,
        Some(Value::Str(words)) => words.split_whitespace().map(Into::into).collect(),
        Some(single) => vec![single],
    };
    let mut args = Args::named(step.kwarg.unwrap_or_default());
    for item in positional {
        // Salt reads `name=value` among the unnamed arguments, here as on the command line.
        match item.as_str().and_then(brine_value::argument::split_keyword) {
            Some((name, text)) => drop(args.named.insert(name, brine_value::argument::parse(text))),
            None => args.positional.push(item),
        }
    }
    step.fail_function.iter().try_for_each(|name| turn.context.function(name).map(drop))?;
    let usual = Rollout::new(turn, target(step.tgt, step.tgt_type, step.roster), step.subset, step.timeout)?;
    let rollout = Rollout {
        batch: step.batch,
        batch_wait: step.batch_wait,
        failhard: step.failhard || usual.failhard,
        fail_minions: step.fail_minions.0,
        allow_fail: step.allow_fail,
        expect_minions: step.expect_minions,
        ..usual
    };
    let order = JobRequest::Call { function: step.name, args };
    Ok(CheckResult::needs_change(Call { rollout, order, fail_function: step.fail_function }))
}

impl Intent for Call {
    fn preview(&self) -> Report {
        let (function, target) = (self.order.function(), &self.rollout.targeted.target.expression);
        Report::would_change(format!("Function {function} would be executed on target {target}"))
    }

    fn apply(self: Box<Self>, turn: &StateContext<'_>) -> Result<Report> {
        let passes = |classifier: &String, value: &Value| {
            turn.context
                .call(classifier, Args::positional([value.clone()]))
                .is_ok_and(|checked| checked.value.is_truthy())
        };
        let has_failed = |HostReturn { value, .. }: &HostReturn| {
            matches!(value, Value::Bool(false))
                || self.fail_function.iter().any(|classifier| !passes(classifier, value))
        };
        let (tally, function) = (self.rollout.run(&self.order, has_failed)?, self.order.function());
        let hosts = tally.returns.keys().cloned().collect::<Vec<_>>().join(", ");
        let comment = format!("Function ran successfully. Function {function} ran on {hosts}.");
        let report =
            self.rollout.classifier(&tally, comment, &format!("Running function {function} failed on minions"));
        let by_host: Map = tally.returns.into_iter().map(|(host, returned)| (host, returned.value)).collect();
        Ok(report.with_changes(map! { "ret" => by_host }))
    }
}

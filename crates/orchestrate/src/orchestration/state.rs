use brine_engine::{CheckResult, Intent, Outcome, Report, State, StateContext, states};
use brine_functions::arguments::{Ignored, IgnoredKeywords, OneOrMany, Only, Unsupported};
use brine_functions::{Args, Result, arguments, fail};
use brine_value::{Map, Value, map};

use super::hosts::{Batch, Expression, Rollout, RosterKind, Seconds, target};
use brine_master::{JobRequest, TargetKind};
use brine_store::event::HostReturn;

pub const STATES: &[State] = states! {
    /// Applies states on hosts. In test mode it tries them there in test mode.
    "salt.state" => check;
};

arguments! {
    struct Step {
        /// Only a label.
        _name: Ignored,
        tgt: Expression,
        tgt_type: TargetKind = TargetKind::Glob,
        /// Every host is reached over SSH.
        _ssh: Only<true>,
        /// The kind of roster to read, in place of the config's.
        roster: Option<RosterKind>,
        /// Apply what the top file gives each host.
        highstate: bool = false,
        /// Apply what this top file gives each host.
        top: Option<String>,
        sls: OneOrMany<String>,
        saltenv: Option<String>,
        pillarenv: Option<String>,
        pillar: Option<Map>,
        exclude: Option<Value>,
        /// Only report what would change.
        test: Option<bool>,
        /// Do not wait for other jobs on the hosts.
        concurrent: bool = false,
        /// Jobs on a host always wait their turn.
        _queue: Ignored,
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
        /// Seconds allowed for connecting, where the roster gives none.
        timeout: Option<Seconds>,
        /// There are no modules to send.
        _sync_mods: Ignored,
        _ret: Unsupported,
        _ret_config: Unsupported,
        _ret_kwargs: Unsupported,
        _others: IgnoredKeywords,
    }
}

struct Apply {
    rollout: Rollout,
    function: &'static str,
    args: Args,
    test: Option<bool>,
}

fn check(turn: &StateContext<'_>, step: Step) -> Result<CheckResult> {
    let (function, mut args) = match (step.highstate, step.top, &step.sls.0[..]) {
        (true, ..) => ("state.highstate", Args::default()),
        (_, Some(top), _) => ("state.top", Args::positional([top])),
        (.., []) => fail!("give one of highstate, top and sls"),
        (.., names) => ("state.sls", Args::positional([names.join(",")])),
    };
    args.named = map! {
        "saltenv" => step.saltenv,
        "pillarenv" => step.pillarenv,
        "pillar" => step.pillar,
        "exclude" => step.exclude,
        "concurrent" => step.concurrent.then_some(true),
    };
    args.named.retain(|_, value| !value.is_null());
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
    Ok(CheckResult::needs_change(Apply { rollout, function, args, test: step.test }))
}

fn has_news(returned: &HostReturn) -> bool {
    let mut results = returned.value.as_map().into_iter().flat_map(|results| results.values());
    let is_news = |result: &Value| {
        result.get("changes").is_some_and(Value::is_truthy) || result.get("result").is_some_and(Value::is_null)
    };
    returned.failed || results.any(is_news)
}

impl Apply {
    fn run(&self, test: Option<bool>) -> Result<Report> {
        let args = test.into_iter().fold(self.args.clone(), |args, test| args.with("test", test));
        let tally = self.rollout.run(&JobRequest::Call { function: self.function.into(), args }, |_| false)?;
        let (changed, steady): (Vec<_>, Vec<_>) = tally.returns.values().partition(|returned| has_news(returned));
        let sentence = |start, hosts: &[&HostReturn]| {
            let names: Vec<_> = hosts.iter().map(|returned| returned.host.as_str()).collect();
            if names.is_empty() { String::new() } else { format!(" {start} {}.", names.join(", ")) }
        };
        let comment = format!(
            "States ran successfully.{}{}",
            sentence("Updating", &changed),
            sentence("No changes made to", &steady)
        );
        let mut report = self.rollout.classifier(&tally, comment, "Run failed on minions");
        if !changed.is_empty() {
            let by_host: Map = changed.iter().map(|returned| (&returned.host, returned.value.clone())).collect();
            report.changes = map! { "out" => "highstate", "ret" => by_host };
            if test == Some(true) && report.outcome == Outcome::Succeeded {
                report.outcome = Outcome::WouldChange;
            }
        }
        Ok(report)
    }
}

impl Intent for Apply {
    fn preview(&self) -> Report {
        self.run(Some(true)).unwrap_or_else(|error| Report::failed(error.to_string()))
    }

    fn apply(self: Box<Self>, _: &StateContext<'_>) -> Result<Report> {
        self.run(self.test)
    }
}

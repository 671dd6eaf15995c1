//! `retry`: trying a state again until it has the wanted outcome.

use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::{Duration, Instant};

use brine_functions::arguments::IgnoredKeywords;
use brine_functions::{Args, Arguments, Error, Result, arguments};
use brine_value::Value;

use crate::{Observer, Outcome, Report};

/// How soon a pause notices that the run is to stop.
const STOP_LATENCY: Duration = Duration::from_millis(100);

arguments! {
    pub struct Retry {
        attempts: u32 = 2,
        until: bool = true,
        interval: f64 = 30.0,
        splay: u32 = 0,
        _others: IgnoredKeywords,
    }
}

impl Retry {
    /// From `True` or a mapping of settings.
    pub fn read(setting: &Value, warnings: &mut Vec<String>) -> Result<Self> {
        let args = Args::named(setting.as_map().cloned().unwrap_or_default());
        if !matches!(setting, Value::Map(_) | Value::Bool(_)) {
            warnings.push(format!("retry takes True or a mapping, so {setting} stands for its defaults"));
        }
        let remarks = brine_functions::arguments::review(Self::PARAMS, &args);
        warnings.extend(remarks.into_iter().map(|remark| format!("retry: {}", remark.message)));
        Self::bind(args).map_err(|cause| Error::during("retry", cause))
    }

    /// What test mode adds to a comment.
    pub fn describe(&self) -> String {
        let Self { attempts, interval, splay, .. } = self;
        let until = Value::from(self.until);
        format!(
            "A real run would try up to {attempts} times for a result of {until}, \
             pausing {interval} seconds (plus up to {splay}) in between"
        )
    }

    /// The last attempt's report, with the comments of those before it.
    pub fn persist(&self, observer: &dyn Observer, mut attempt: impl FnMut() -> Report) -> Report {
        let wanted = if self.until { Outcome::Succeeded } else { Outcome::Failed };
        let mut history = String::new();
        let mut report = attempt();
        for number in 1..self.attempts {
            if report.outcome == wanted || !self.pause(observer) {
                break;
            }
            let result = Value::from(report.outcome == Outcome::Succeeded);
            history += &format!(
                "Attempt {number}: Returned a result of \"{result}\", with the following comment: \"{}\"\n",
                report.comment
            );
            report = attempt();
        }
        Report { comment: history + &report.comment, ..report }
    }

    /// False if the run is to stop.
    fn pause(&self, observer: &dyn Observer) -> bool {
        let splay = RandomState::new().hash_one(()) % (u64::from(self.splay) + 1);
        let length = Duration::try_from_secs_f64(self.interval + splay as f64).unwrap_or_default();
        let start = Instant::now();
        while !observer.should_stop() {
            match length.checked_sub(start.elapsed()) {
                Some(left) => thread::sleep(left.min(STOP_LATENCY)),
                None => return true,
            }
        }
        false
    }
}

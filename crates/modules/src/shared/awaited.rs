use brine_engine::{ApplyContext, CheckResult, Intent, Report};
use brine_functions::Result;

/// A state that lacks something which an earlier state may provide. Test mode cannot know, so only a real run fails.
pub struct Awaited(pub Report);

impl Awaited {
    pub fn or_fail(fault: impl Into<String>) -> CheckResult {
        CheckResult::needs_change(Self(Report::failed(fault)))
    }
}

impl Intent for Awaited {
    fn converges(&self) -> bool {
        false
    }

    fn preview(&self) -> Report {
        Report::would_change(format!("{}, but an earlier state may change that", self.0.comment))
    }

    fn apply(self: Box<Self>, _: &ApplyContext<'_>) -> Result<Report> {
        Ok(self.0)
    }
}

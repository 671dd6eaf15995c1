use brine_engine::{ApplyContext, CheckResult, Intent, Report};
use brine_functions::Result;

/// Has `amendment` touch up the report that `checked` leads to, be it a preview or the real one.
pub fn amend(checked: CheckResult, amendment: impl Fn(&mut Report) + 'static) -> CheckResult {
    struct Amended<F>(Box<dyn Intent>, F);

    impl<F: Fn(&mut Report)> Intent for Amended<F> {
        fn converges(&self) -> bool {
            self.0.converges()
        }

        fn preview(&self) -> Report {
            amended(self.0.preview(), &self.1)
        }

        fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
            Ok(amended(self.0.apply(turn)?, &self.1))
        }
    }

    fn amended(mut report: Report, amendment: &impl Fn(&mut Report)) -> Report {
        amendment(&mut report);
        report
    }

    match checked {
        CheckResult::Done(report) => CheckResult::Done(amended(report, &amendment)),
        CheckResult::NeedsChange(intent) => CheckResult::needs_change(Amended(intent, amendment)),
    }
}

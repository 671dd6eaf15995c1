//! States, one module for each of Salt's.

mod cmd;
mod debconf;
mod file;
mod pkg;
mod test;
#[cfg(test)]
pub mod testing;

use brine_engine::{Intent, Library, Report, Turn, Verdict};
use brine_functions::Result;

#[rustfmt::skip]
pub static STATES: Library = Library(&[
    cmd::STATES,
    debconf::STATES,
    file::STATES,
    pkg::STATES,
    test::STATES,
]);

/// Has `amendment` touch up the report that `verdict` leads to, be it a preview or the real one.
fn amend(verdict: Verdict, amendment: impl Fn(&mut Report) + 'static) -> Verdict {
    struct Amended<F>(Box<dyn Intent>, F);

    impl<F: Fn(&mut Report)> Intent for Amended<F> {
        fn preview(&self) -> Report {
            amended(self.0.preview(), &self.1)
        }

        fn apply(self: Box<Self>, turn: &Turn<'_>) -> Result<Report> {
            Ok(amended(self.0.apply(turn)?, &self.1))
        }
    }

    fn amended(mut report: Report, amendment: &impl Fn(&mut Report)) -> Report {
        amendment(&mut report);
        report
    }

    match verdict {
        Verdict::Settled(report) => Verdict::Settled(amended(report, &amendment)),
        Verdict::Pending(intent) => Verdict::pending(Amended(intent, amendment)),
    }
}

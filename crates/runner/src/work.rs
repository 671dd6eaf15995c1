//! Does a job's work, and reports each step of it.

use std::sync::Arc;

use brine_engine::{Observer, StateResult, Step};
use brine_functions::{Args, Context, Error, ErrorKind, Result, Return};
use brine_value::{Map, Value, map};
use brine_wire::{Progress, ToMaster, Work};

use crate::link::{Link, encode};
use crate::record::Record;
use crate::{neighbours, thin};

/// A command that is the job itself may be streamed, unlike those of guards and templates.
fn live(context: &Context, name: &str, args: Args) -> Args {
    let runs_command = name.starts_with("cmd.")
        && context.function(name).is_ok_and(|function| function.params.iter().any(|param| param.name() == "use_vt"));
    if runs_command { args.with("use_vt", true) } else { args }
}

fn interrupted() -> Error {
    Error::new("the job was interrupted").with_kind(ErrorKind::Interrupted)
}

pub struct Reporter<'a> {
    pub link: &'a Link,
    pub record: Option<&'a Record>,
    pub extra_grains: &'a Map,
}

impl Reporter<'_> {
    pub fn perform(&self, work: Work, context: &Context) -> Result<Return> {
        match work {
            Work::Call { .. } if self.link.is_killed() => Err(interrupted()),
            Work::Call { function, args } => context.call(&function, live(context, &function, args)),
            Work::CleanUp { function, args } => {
                thin::unmark();
                context.call(&function, args)
            }
            Work::Plan(plan) => {
                let mut context = context.clone();
                // File templates can ask whether this is a test.
                Arc::make_mut(&mut context.opts).insert("test", plan.test);
                brine_engine::run(&plan, &context, &brine_modules::STATES, self);
                if self.should_stop() { Err(interrupted()) } else { Ok(Value::Null.into()) }
            }
            Work::ListJobs => neighbours::list(),
            Work::KillJob { jid } => neighbours::kill(&jid),
        }
    }

    /// Records `progress`, calls `recorded`, and sends it.
    pub fn report_then(&self, progress: Progress, recorded: impl FnOnce()) {
        let urgent = matches!(progress, Progress::Done(_));
        let message = ToMaster::Progress(progress);
        if let Ok(frame) = encode(&message).or_else(|error| encode(&shortened(message, error))) {
            self.link.report(frame, urgent, |frame| {
                self.record.inspect(|record| record.append(frame));
                recorded();
            });
        }
    }
}

/// Stands in for progress that is too large to send.
fn shortened(message: ToMaster, error: Error) -> ToMaster {
    ToMaster::Progress(match message {
        ToMaster::Progress(Progress::Finished(mut result)) => {
            result.report.changes = map! { "omitted" => error.to_string() };
            result.report.comment = result.report.comment.chars().take(1000).collect();
            Progress::Finished(result)
        }
        _ => Progress::Done(Err(error)),
    })
}

impl Observer for Reporter<'_> {
    fn started(&self, step: &Step) {
        self.report_then(Progress::Started(step.tag()), || ());
    }

    fn finished(&self, result: &StateResult) {
        self.report_then(Progress::Finished(result.clone()), || ());
    }

    fn should_stop(&self) -> bool {
        self.link.is_stopping()
    }

    fn have_grains_changed(&self) -> bool {
        self.link.system.take_grains_change()
    }

    fn reread_grains(&self) -> Result<Map> {
        let mut grains = brine_modules::grains::collect();
        grains.extend(self.extra_grains.clone());
        Ok(grains)
    }
}

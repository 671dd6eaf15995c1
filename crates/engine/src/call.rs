//! One step's own work, once its requisites have let it through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use brine_functions::{Context, Result, fail};
use brine_value::{Map, Value, glob};

use crate::retry::Retry;
use crate::state::Check;
use crate::umask::Umask;
use crate::{CheckResult, Observer, Report, State, StateContext, Step, guards, slots};

pub struct Call<'a> {
    pub step: &'a Step,
    pub state: &'static State,
    pub context: Context,
    pub test: bool,
    pub observer: &'a dyn Observer,
    pub umask: &'a Umask,
    pub required: Vec<&'a Step>,
    pub notes: &'a Mutex<Map>,
}

/// What a call came to.
pub struct Answer {
    pub report: Report,
    /// The step's name, if a slot made it another.
    pub name: Option<String>,
    /// Whether a guard kept the state from running.
    is_held: bool,
}

impl From<Report> for Answer {
    fn from(report: Report) -> Self {
        Self { report, name: None, is_held: false }
    }
}

impl Call<'_> {
    pub fn run(&self) -> Answer {
        self.with_retries(self.state.check, &[])
    }

    /// A state that changes something by itself has no need to react as well.
    pub fn run_or_react(&self, triggers: &[String]) -> Answer {
        let answer = self.run();
        match self.state.react {
            Some(react) if answer.report.changes.is_empty() && !answer.is_held => self.with_retries(react, triggers),
            _ => answer,
        }
    }

    pub fn react(&self) -> Answer {
        match self.state.react {
            Some(react) => self.with_retries(react, &[]),
            None => Report::failed(format!("{} has no way to react to a listen", self.state.name)).into(),
        }
    }

    fn with_retries(&self, check: Check, triggers: &[String]) -> Answer {
        let Some(setting) = self.step.argument("retry").filter(|setting| **setting != Value::Bool(false)) else {
            return self.attempt(check, triggers);
        };
        let mut warnings = Vec::new();
        let mut answer = match Retry::read(setting, &mut warnings) {
            Err(error) => Report::failed(error.to_string()).into(),
            Ok(retry) if self.test => {
                let mut answer = self.attempt(check, triggers);
                answer.report.comment += &format!("  {}", retry.describe());
                answer
            }
            Ok(retry) => {
                let (mut name, mut is_held) = (None, false);
                let report = retry.persist(self.observer, || {
                    let answer = self.attempt(check, triggers);
                    (name, is_held) = (answer.name, answer.is_held);
                    answer.report
                });
                Answer { report, name, is_held }
            }
        };
        answer.report.warnings.append(&mut warnings);
        answer
    }

    fn attempt(&self, check: Check, triggers: &[String]) -> Answer {
        let mut warnings = Vec::new();
        let tried = catch_unwind(AssertUnwindSafe(|| self.guarded(check, triggers, &mut warnings)));
        let mut answer = match tried {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => Report::failed(error.to_string()).into(),
            Err(_) => Report::failed(format!("{} crashed, which is a bug in brine", self.state.name)).into(),
        };
        answer.report.warnings.append(&mut warnings);
        answer
    }

    fn guarded(&self, check: Check, triggers: &[String], warnings: &mut Vec<String>) -> Result<Answer> {
        self.refuse_if_disabled()?;
        let mut answer = match guards::skip_reason(self.step, &self.context, warnings)? {
            Some(comment) => Answer { is_held: true, ..Report::succeeded(comment).into() },
            None => self.converge(check, triggers)?,
        };
        if let Some(commands) = self.global("check_cmd") {
            guards::overrule(&mut answer.report, commands, &self.context);
        }
        Ok(answer)
    }

    fn converge(&self, check: Check, triggers: &[String]) -> Result<Answer> {
        let args = slots::fill(self.step.arguments_for(self.state), &self.context)?;
        let name = args.named.get("name").map(Value::to_string).filter(|name| *name != self.step.name);
        let sls = self.step.sls.as_deref().unwrap_or_default();
        let (required, notes) = (self.required.as_slice(), self.notes);
        let turn = StateContext { context: &self.context, id: &self.step.id, sls, triggers, required, notes };
        let report = self.umask.apply(self.global("umask"), || match check(&turn, args)? {
            CheckResult::Done(report) => Ok(report),
            CheckResult::NeedsChange(intent) if self.test => Ok(intent.preview()),
            CheckResult::NeedsChange(intent) => intent.apply(&turn),
        });
        Ok(Answer { name, ..report.unwrap_or_else(|error| Report::failed(error.to_string())).into() })
    }

    /// A global argument, unless the state deals with it in its own way.
    fn global(&self, key: &str) -> Option<&Value> {
        self.step.argument(key).filter(|_| !self.state.declares(key))
    }

    fn refuse_if_disabled(&self) -> Result<()> {
        let patterns = self.context.grains.get("state_runs_disabled").and_then(Value::as_list).unwrap_or_default();
        match patterns.iter().find(|pattern| glob::matches(&pattern.to_string(), self.state.name)) {
            Some(pattern) => fail!("{} is disabled by '{pattern}' in the grain state_runs_disabled", self.state.name),
            None => Ok(()),
        }
    }
}

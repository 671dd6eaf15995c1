//! Takes a plan's actions in turn, and its `parallel` steps side by side.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::thread;
use std::time::Instant;

use brine_functions::{Context, Result};
use brine_value::{Map, Value};
use jiff::tz::TimeZone;

use crate::RequisiteKind::{Require, Watch};
use crate::call::{Answer, Call};
use crate::requisites::{self, Decision, Done, StepStatus};
use crate::result::local_zone;
use crate::{Action, Library, Plan, PythonStates, Report, Requisite, StateResult, Step};

/// How many `parallel` steps run at once where the plan sets no limit.
const MAX_PARALLEL: usize = 256;

/// For a thread that runs states or functions, whose templates and data may nest as deeply as their limits allow.
pub const STACK_SIZE: usize = 4 * brine_functions::render::STACK_SIZE;

const REDACTED: &str = "**********";

/// Whoever runs a plan. Parallel steps call it from their own threads.
pub trait Observer: Sync {
    /// A step is about to be tried. One that its requisites skip is only `finished`.
    fn started(&self, step: &Step);

    fn finished(&self, result: &StateResult);

    /// Once this is true, the steps that are running finish and no other starts.
    fn should_stop(&self) -> bool;

    /// The machine's grains as they are now, for `reload_grains`.
    fn reread_grains(&self) -> Result<Map>;

    /// Whether a step has set a grain since this was last asked, which has the same effect as `reload_grains`.
    fn have_grains_changed(&self) -> bool {
        false
    }

    fn python(&self) -> Option<&dyn PythonStates> {
        None
    }
}

/// Runs `plan` on this machine. The results go to `observer` as they come.
pub fn run(plan: &Plan, context: &Context, library: &Library, observer: &dyn Observer) {
    let slots = || plan.steps.iter().map(|_| OnceLock::new()).collect();
    let run = Run {
        plan,
        library,
        observer,
        context: Mutex::new(context.clone()),
        applied: slots(),
        predicted: slots(),
        next_number: AtomicUsize::new(0),
        has_failed_hard: AtomicBool::new(false),
        zone: local_zone(),
        notes: Mutex::default(),
    };
    run.follow_schedule();
    run.notify_listeners();
}

/// Set when an action is over: to `None` if the run stopped before it.
type Slot = OnceLock<Option<StepStatus>>;

struct Run<'a> {
    plan: &'a Plan,
    library: &'a Library,
    observer: &'a dyn Observer,
    context: Mutex<Context>,
    applied: Vec<Slot>,
    predicted: Vec<Slot>,
    next_number: AtomicUsize,
    has_failed_hard: AtomicBool,
    zone: TimeZone,
    notes: Mutex<Map>,
}

impl Run<'_> {
    fn follow_schedule(&self) {
        let limit = self.plan.max_parallel.unwrap_or(MAX_PARALLEL).max(1);
        let (leave, left) = mpsc::channel();
        let mut running = 0;
        let mut begun = HashSet::new();
        thread::scope(|scope| {
            for &action in self.plan.schedule.iter().take_while(|_| !self.is_stopping()) {
                let Some(step) = self.plan.steps.get(action.step()) else { continue };
                let awaited = || step.requisites_of(action).map(Requisite::awaits);
                if !awaited().all(|earlier| begun.contains(&earlier)) {
                    // Waiting for it would never end.
                    self.skip(
                        action,
                        step,
                        self.number(),
                        Report::failed("The plan puts a requisite after this state"),
                    );
                } else if step.flag("parallel") && matches!(action, Action::Apply(_)) {
                    if running == limit && left.recv().is_ok() {
                        running -= 1;
                    }
                    // Numbered here if it can begin at once, so that the numbers do not depend on a race.
                    let is_ready = awaited().all(|earlier| self.slot(earlier).and_then(Slot::get).is_some());
                    let number = is_ready.then(|| self.number());
                    let leave = leave.clone();
                    let work = move || {
                        self.perform(action, step, number);
                        leave.send(()).ok();
                    };
                    match thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work) {
                        Ok(_) => running += 1,
                        Err(_) => self.perform(action, step, number),
                    }
                } else {
                    self.perform(action, step, None);
                }
                begun.insert(action);
            }
        });
    }

    /// As in Salt, what changed before a `failhard` is still heard.
    fn notify_listeners(&self) {
        self.has_failed_hard.store(false, Ordering::SeqCst);
        let has_changed = |step| self.status(Action::Apply(step)).is_some_and(|status| status.changed);
        let mut notified = HashSet::new();
        for listener in self.plan.listeners.iter().take_while(|_| !self.is_stopping()) {
            let Some(step) = self.plan.steps.get(listener.step) else { continue };
            if has_changed(listener.target) && notified.insert(listener.step) {
                self.report(&step.as_listener(), self.number(), || self.call(step, self.plan.test, Call::react));
            }
        }
    }

    fn perform(&self, action: Action, step: &Step, number: Option<usize>) {
        let requisites = self.wait_for_requisites(action, step).filter(|_| !self.is_stopping());
        let Some(requisites) = requisites else { return self.settle(action, None) };
        if self.status(action).is_some() {
            return;
        }
        let number = || number.unwrap_or_else(|| self.number());
        let test = self.plan.test;
        let status = match (requisites::decide(&requisites), action) {
            (Decision::Skip(report), _) => return self.skip(action, step, number(), report),
            (_, Action::Predict(_)) => StepStatus::of(&self.call(step, true, Call::run).report, true),
            (Decision::Run, _) => self.report(step, number(), || self.call(step, test, Call::run)),
            (Decision::RunOrReact(triggers), _) => {
                self.report(step, number(), || self.call(step, test, |call| call.run_or_react(&triggers)))
            }
        };
        self.settle(action, Some(status));
    }

    fn wait_for_requisites(&self, action: Action, step: &Step) -> Option<Vec<Done<'_>>> {
        let settled = step.requisites_of(action).map(|requisite| {
            let status = (*self.slot(requisite.awaits())?.wait())?;
            Some(Done { kind: requisite.0, target: self.plan.steps.get(requisite.1)?, status })
        });
        settled.collect()
    }

    /// A step that is skipped when it is predicted would be skipped later too, so that settles both actions.
    fn skip(&self, action: Action, step: &Step, number: usize, report: Report) {
        let status = Some(self.publish(step, StateResult::new(step, &self.zone, number, report)));
        self.settle(action, status);
        self.settle(Action::Apply(action.step()), status);
    }

    fn call<'a>(&'a self, step: &'a Step, test: bool, how: impl FnOnce(&Call<'a>) -> Answer) -> Answer {
        let name = step.state_name();
        let (plan, library, state) = (self.plan, self.library, self.library.find(&name));
        let mut context = self.context.lock().unwrap_or_else(PoisonError::into_inner).clone();
        context.saltenv = step.file_environment();
        context.runas =
            step.argument("runas").filter(|user| !brine_functions::arguments::is_unset(user)).map(Value::to_string);
        let required = step.requisites.iter().filter(|requisite| matches!(requisite.0, Require | Watch));
        let required = required.filter_map(|requisite| self.plan.steps.get(requisite.1)).collect();
        let (observer, notes) = (self.observer, &self.notes);
        how(&Call { plan, library, step, state, context, test, observer, required, notes })
    }

    /// Does a step's work between its two announcements.
    fn report(&self, step: &Step, number: usize, work: impl FnOnce() -> Answer) -> StepStatus {
        self.observer.started(step);
        let blank = StateResult::new(step, &self.zone, number, Report::failed(""));
        let start = Instant::now();
        let Answer { mut report, name, python, .. } = work();
        if self.observer.have_grains_changed() || step.flag("reload_grains") {
            match self.observer.reread_grains() {
                Ok(grains) => self.context.lock().unwrap_or_else(PoisonError::into_inner).grains = Arc::new(grains),
                Err(error) => report.warnings.push(format!("The grains could not be reloaded: {error}")),
            }
        }
        let duration_ms = start.elapsed().as_micros() as f64 / 1000.0;
        let name = name.unwrap_or_else(|| step.name.clone());
        self.publish(
            step,
            StateResult { report, name, duration_ms, ran: true, ran_in_python: python.is_some(), ..blank },
        )
    }

    fn publish(&self, step: &Step, mut result: StateResult) -> StepStatus {
        result.report.warnings.splice(..0, step.warnings.iter().cloned());
        if step.flag("no_log") {
            (result.name, result.report.comment) = (REDACTED.into(), REDACTED.into());
            result.report.changes.values_mut().for_each(redact);
        }
        let fails_hard = step.arguments.get("failhard").map_or(self.plan.failhard, Value::is_truthy);
        if fails_hard && result.failed() && !self.plan.test {
            self.has_failed_hard.store(true, Ordering::SeqCst);
        }
        self.observer.python().inspect(|python| python.finished(step, &result));
        self.observer.finished(&result);
        StepStatus::of(&result.report, result.ran)
    }

    fn slot(&self, action: Action) -> Option<&Slot> {
        match action {
            Action::Predict(step) => self.predicted.get(step),
            Action::Apply(step) => self.applied.get(step),
        }
    }

    fn status(&self, action: Action) -> Option<StepStatus> {
        *self.slot(action)?.get()?
    }

    fn settle(&self, action: Action, status: Option<StepStatus>) {
        if let Some(slot) = self.slot(action) {
            slot.get_or_init(|| status);
        }
    }

    fn number(&self) -> usize {
        self.next_number.fetch_add(1, Ordering::SeqCst)
    }

    fn is_stopping(&self) -> bool {
        self.has_failed_hard.load(Ordering::SeqCst) || self.observer.should_stop()
    }
}

fn redact(value: &mut Value) {
    match value {
        Value::Str(text) if text.is_empty() => {}
        Value::Str(_) | Value::Bytes(_) => *value = REDACTED.into(),
        Value::List(items) => items.iter_mut().for_each(redact),
        Value::Map(map) => map.values_mut().for_each(redact),
        _ => {}
    }
}

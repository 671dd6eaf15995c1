//! Runs the steps of one plan that are marked for Python.

use std::collections::{BTreeMap, BTreeSet};

use brine_engine::{Library, Plan, PythonCall, PythonReport, PythonStates, RequisiteKind, StateResult, Step};
use brine_functions::{Args, Context, Error, NameKind, Result, Twin};
use brine_value::Map;
use brine_value::suggest::did_you_mean;
use parking_lot::Mutex;
use serde::Serialize;

use crate::answers::StateScope;
use crate::pool::{Pool, settle};
use crate::protocol::Request;
use crate::requests::{Absence, Attempted, PrepareEngine};

/// As in Salt, modules are loaded anew once one of these has changed something, since it may be a library.
const INSTALLERS: [&str; 3] = ["pip", "pkg", "ports"];

#[derive(Serialize)]
struct RunState<'a> {
    low: Map,
    own: &'a Map,
    saltenv: &'a str,
    umask: Option<u32>,
    test: bool,
    watched: Option<Vec<Map>>,
    in_salt: bool,
    is_streaming: bool,
}

impl Request for RunState<'_> {
    const OPERATION: &'static str = "states.run";
    type Reply = Attempted<PythonReport>;
}

pub struct PlanStates<'a> {
    pool: &'a Pool,
    /// Holds `__running__`. It is `None` for a plan with no step in Python.
    results: Option<Mutex<Map>>,
}

impl<'a> PlanStates<'a> {
    /// Fails, before anything has changed, if the plan needs what Python does not have and no state could bring.
    pub fn check(pool: &'a Pool, plan: &Plan, context: &Context, library: &Library) -> Result<Self> {
        let mut asked = BTreeSet::new();
        let mut faults = Vec::new();
        for step in &plan.steps {
            let called = step.all_called_functions().filter_map(|name| {
                Some((NameKind::Function, name.to_owned(), context.python_for(name, &Args::default())?.1))
            });
            let needed = step.python.map(|twin| (NameKind::State, step.state_name(), twin)).into_iter().chain(called);
            for (kind, name, twin) in
                needed.filter(|(kind, name, twin)| asked.insert((*kind, name.clone(), *twin as u8)))
            {
                let place = step.sls.as_ref().map(|sls| format!(" in {sls}")).unwrap_or_default();
                let subject = format!("'{name}', which '{}'{place} uses,", step.id);
                let absence = pool.look_up(context, kind, &name, twin);
                let absence =
                    absence.map_err(|error| error.within(format_args!("nothing was run: {subject} needs Python")))?;
                let hint = || match kind {
                    NameKind::State => did_you_mean(&name, library.all().map(|state| state.name)),
                    NameKind::Function | NameKind::Runner => {
                        did_you_mean(&name, context.functions().map(|function| function.name))
                    }
                };
                faults.extend(absence.and_then(|absence| {
                    let hint = if twin == Twin::Missing { hint() } else { String::new() };
                    is_final(&absence, twin, !hint.is_empty())
                        .then(|| format!("{subject} is not available: {absence}{hint}"))
                }));
            }
        }
        let native = plan.steps.iter().filter(|step| step.python.is_none());
        let engines: BTreeMap<_, _> = native.filter_map(|step| Some((step.python_engine()?, &step.id))).collect();
        for (engine, id) in engines {
            let lack = pool.request(context, &PrepareEngine { engine }).err();
            faults.extend(lack.map(|error| format!("the {engine} template of '{id}' needs Python: {error}")));
        }
        if !faults.is_empty() {
            return Err(Error::during("nothing was run", faults.join("\n")));
        }
        Ok(Self { pool, results: plan.steps.iter().any(|step| step.python.is_some()).then(Mutex::default) })
    }
}

/// A module that does not load may yet do so after an earlier state has installed something, so it fails in its turn.
fn is_final(absence: &Absence, twin: Twin, is_misspelt: bool) -> bool {
    match absence {
        Absence::Broken(_) => true,
        _ if twin == Twin::Fits => false,
        Absence::NoFunction(_) => true,
        Absence::NoModule(_) => is_misspelt || twin == Twin::LacksArgument,
        Absence::Declined(_) | Absence::Unloadable(_) => false,
    }
}

impl PythonStates for PlanStates<'_> {
    fn run(&self, call: &PythonCall<'_>) -> Result<Option<PythonReport>> {
        let (step, provider) = (call.step, self.pool.provider());
        let watched =
            step.requisites.iter().filter(|it| matches!(it.0, RequisiteKind::Watch | RequisiteKind::WatchAny));
        let request = RunState {
            low: step.low(),
            own: &call.args.named,
            saltenv: &call.context.saltenv,
            umask: call.umask,
            test: call.test,
            watched: call
                .is_reaction
                .then(|| watched.filter_map(|it| Some(call.plan.steps.get(it.1)?.low())).collect()),
            in_salt: call.twin != Twin::Fits,
            is_streaming: provider.is_streaming(),
        };
        let scope = self.results.as_ref().map(|results| StateScope { call, results });
        let attempted = self.pool.serve(Some(call.context), scope.as_ref(), &request);
        provider.forget_caches();
        settle(attempted?, "state", &step.state_name(), call.twin)
    }

    fn finished(&self, step: &Step, result: &StateResult) {
        if let Some(results) = &self.results {
            results.lock().insert(&result.tag, result.to_map());
        }
        let is_set = |key| step.arguments.get(key).is_some_and(|value| value.is_truthy());
        if result.report.changes.is_empty() && !is_set("force_reload_modules") {
            return;
        }
        let reloads =
            is_set("reload_modules") || is_set("force_reload_modules") || INSTALLERS.contains(&step.module.as_str());
        if result.ran_in_python { self.pool.note_own_change(reloads) } else { self.pool.note_change(reloads) }
    }
}

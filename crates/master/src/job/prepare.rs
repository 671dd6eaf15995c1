//! From a host's grains to the work for its runner. This blocks: a template may call the host at any point.

use std::sync::Arc;

use brine_engine::Plan;
use brine_functions::{Context, Error, Faults};
use brine_modules::{CLEANUP_FUNCTIONS, STATES};
use brine_roster::Host;
use brine_sls::Prepared;
use brine_value::Map;
use brine_wire::{ToRunner, Work};

use super::channel::{Frame, encode};
use super::machine::{Remote, RemoteMachine};
use super::results::Outcome;
use super::task::Task;
use super::{JobContext, file_batch};
use brine_site::sources::HostView;

pub enum Preparation {
    /// Nothing is left for the host to do.
    Answered(Outcome),
    Work(CompiledJob),
}

/// All that starts the work. It is kept, so that a second attempt renders nothing again.
pub struct CompiledJob {
    pub host_context: Frame,
    pub execute: Frame,
    pub plan: Option<Arc<Plan>>,
}

pub fn prepare(job: &JobContext, task: &Task, host: &Host, mut grains: Map, remote: Remote) -> Preparation {
    let machine_for = |view: &HostView<'_>, python_grains| {
        RemoteMachine::new(remote.clone(), view, job.master.program.catalogue, &job.python, python_grains)
    };
    let mut python_grains = Map::new();
    if task.needs_grains() {
        if RemoteMachine::may_have_python_grains(&remote, &job.python, task.needs_trees_grains()) {
            let view = job.sources.view(host, grains.clone());
            let machine = machine_for(&view, Map::new());
            match machine.python_grains(&machine.context(&view, Map::new()), task.needs_trees_grains()) {
                Ok(given) => python_grains = given,
                Err(error) => return Preparation::Answered(Outcome::error(error)),
            }
            grains.extend(python_grains.clone());
        }
        // Grains that lack the tree's must not stand in for whole ones.
        if task.needs_trees_grains() || !job.python.tree().is_ok_and(|tree| tree.has_grains) {
            job.master.grains.remember(&host.id, &grains);
        }
    }
    let view = job.sources.view(host, grains);
    let machine = machine_for(&view, python_grains);
    compile(job, task, host, &view, &machine).unwrap_or_else(|faults| Preparation::Answered(Outcome::faults(&faults)))
}

fn compile(
    job: &JobContext,
    task: &Task,
    host: &Host,
    view: &HostView<'_>,
    machine: &Arc<RemoteMachine>,
) -> Result<Preparation, Faults> {
    let pillar_options = if let Task::States(request) = task { request.pillar_options() } else { Default::default() };
    let pillar = if task.needs_pillar() { view.pillar(pillar_options)? } else { Map::new() };
    let context = Context { mine: Some(job.mine.clone()), ..machine.context(view, pillar) };
    let answered = |returned| Ok(Preparation::Answered(Outcome::of_call(returned)));
    let work = match task {
        Task::States(request) => match request.prepare(&context, &STATES)? {
            Prepared::Show(value) => return answered(Ok(value.into())),
            Prepared::Run(plan) => Work::Plan(brine_site::secrets::with_secrets(plan, &context.pillar).into()),
        },
        Task::OnMaster(function, args) => return answered(context.call(function.name, args.clone())),
        Task::OnHost(function, args)
            if job.master.started_within.is_none() && CLEANUP_FUNCTIONS.iter().any(|it| it.name == function.name) =>
        {
            Work::CleanUp { function: function.name.into(), args: args.clone() }
        }
        Task::OnHost(function, args) => Work::Call { function: function.name.into(), args: args.clone() },
        Task::InPython(function, args) if context.python_for(function, args).is_none() => {
            let known = job.master.program.catalogue.functions.iter().map(|entry| entry.name);
            return answered(Err(context.missing("function", function, known)));
        }
        Task::InPython(function, args) | Task::Probe(function, args) => {
            Work::Call { function: function.clone(), args: args.clone() }
        }
        Task::Mine(call) => {
            // A mine function that read the mine would never end.
            let context = Context { mine: None, ..context };
            let resolved = call.resolve(host, &context, &job.master.site.opts);
            return answered(resolved.and_then(|(function, args)| context.call(&function, args)));
        }
        Task::ListJobs => Work::ListJobs,
        Task::KillJob(jid) => Work::KillJob { jid: jid.clone() },
        Task::Raw(_) => return answered(Err(Error::new("a raw command needs no runner"))),
    };
    let plan = if let Work::Plan(plan) = &work { Some(plan.clone()) } else { None };
    let file_batch = plan.as_ref().map(|plan| file_batch::for_plan(plan, &context)).unwrap_or_default();
    let compiled = encode(&ToRunner::Execute { work, file_batch, recorded: task.changes_host() })
        .and_then(|execute| Ok(CompiledJob { host_context: machine.host_context(&context)?, execute, plan }));
    compiled.map_or_else(|error| answered(Err(error)), |compiled| Ok(Preparation::Work(compiled)))
}

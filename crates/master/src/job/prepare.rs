//! From a host's grains to the work for its runner. This blocks: a template may call the host at any point.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use brine_engine::Plan;
use brine_functions::{Access, Args, Context, Error, Faults, Function, Machine, Registry, Result, Return};
use brine_host::STATES;
use brine_roster::Host;
use brine_sls::Prepared;
use brine_value::Map;
use brine_wire::{Setting, ToRunner, Work};
use tokio::sync::{mpsc, oneshot};

use super::conversation::{Frame, encode};
use super::results::Outcome;
use super::task::Task;
use super::{Shared, parcel};
use crate::reference::SYS;
use crate::sources::HostView;

static FUNCTIONS: LazyLock<Registry> = LazyLock::new(|| Registry([brine_host::FUNCTIONS.0, SYS.0].concat().leak()));

pub enum Preparation {
    /// Nothing is left for the host to do.
    Answered(Outcome),
    Work(Dispatch),
}

/// All that starts the work. It is kept, so that a second attempt renders nothing again.
pub struct Dispatch {
    pub setting: Frame,
    pub execute: Frame,
    pub plan: Option<Arc<Plan>>,
}

/// A template's call to the host.
pub struct HostCall {
    pub setting: Frame,
    pub call: Frame,
    pub changes_host: bool,
    pub reply: oneshot::Sender<Result<Return>>,
}

struct RemoteMachine {
    calls: mpsc::Sender<HostCall>,
    extra_grains: Map,
    opts: Arc<Map>,
    /// The last setting and its pillar. The same frame is not sent twice.
    setting: Mutex<Option<(Arc<Map>, String, Frame)>>,
}

impl RemoteMachine {
    fn setting(&self, context: &Context) -> Result<Frame> {
        let mut last = self.setting.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((pillar, saltenv, frame)) = &*last
            && Arc::ptr_eq(pillar, &context.pillar)
            && *saltenv == context.saltenv
        {
            return Ok(frame.clone());
        }
        let frame = encode(&ToRunner::Setting(Setting {
            id: context.id.clone(),
            extra_grains: self.extra_grains.clone(),
            pillar: context.pillar.clone(),
            opts: self.opts.clone(),
            saltenv: context.saltenv.clone(),
            environments: context.files.environments(),
        }))?;
        *last = Some((context.pillar.clone(), context.saltenv.clone(), frame.clone()));
        Ok(frame)
    }
}

impl Machine for RemoteMachine {
    fn functions(&self) -> &Registry {
        &FUNCTIONS
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        if SYS.find(function.name).is_some() {
            return (function.body)(context, args);
        }
        let (reply, replied) = oneshot::channel();
        let call = encode(&ToRunner::Call { function: function.name.into(), args })?;
        let changes_host = function.access == Access::Changes;
        let sent = self.calls.blocking_send(HostCall { setting: self.setting(context)?, call, changes_host, reply });
        sent.ok().and_then(|()| replied.blocking_recv().ok()).unwrap_or_else(|| Err(Error::new("the host is gone")))
    }
}

pub fn prepare(job: &Shared, task: &Task, host: &Host, grains: Map, calls: mpsc::Sender<HostCall>) -> Preparation {
    if task.needs_grains() {
        job.master.grains.remember(&host.id, &grains);
    }
    let view = job.sources.view(host, grains);
    let (extra_grains, opts) = (view.given_grains.clone(), view.opts.for_host.clone());
    let machine = Arc::new(RemoteMachine { calls, extra_grains, opts, setting: Mutex::default() });
    compile(job, task, host, &view, &machine).unwrap_or_else(|faults| Preparation::Answered(Outcome::faults(&faults)))
}

fn compile(
    job: &Shared,
    task: &Task,
    host: &Host,
    view: &HostView<'_>,
    machine: &Arc<RemoteMachine>,
) -> Result<Preparation, Faults> {
    let pillar_options = if let Task::States(request) = task { request.pillar_options() } else { Default::default() };
    let pillar = if task.needs_pillar() { view.pillar(pillar_options)? } else { Map::new() };
    let context = Context { mine: Some(job.mine.clone()), ..view.context(pillar, machine.clone()) };
    let answered = |returned| Ok(Preparation::Answered(Outcome::of_call(returned)));
    let work = match task {
        Task::States(request) => match request.prepare(&context, &STATES)? {
            Prepared::Show(value) => return answered(Ok(value.into())),
            Prepared::Run(plan) => Work::Plan(plan.into()),
        },
        Task::OnMaster(function, args) => return answered((function.body)(&context, args.clone())),
        Task::OnHost(function, args) => Work::Call { function: function.name.into(), args: args.clone() },
        Task::Probe(function, args) => Work::Call { function: function.clone(), args: args.clone() },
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
    let parcel = plan.as_ref().map(|plan| parcel::for_plan(plan, &context)).unwrap_or_default();
    let dispatch = encode(&ToRunner::Execute { work, parcel, recorded: task.changes_host() })
        .and_then(|execute| Ok(Dispatch { setting: machine.setting(&context)?, execute, plan }));
    dispatch.map_or_else(|error| answered(Err(error)), |dispatch| Ok(Preparation::Work(dispatch)))
}

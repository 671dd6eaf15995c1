//! A job that runs on the master: a runner function, such as an orchestration. Its [`Controller`] is the machine
//! that its functions and states see, and their way to start jobs on hosts.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use brine_functions::{Access, Args, Context, Error, Function, Machine, Registry, Result, Return, fail};
use brine_roster::Host;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use crate::blocking::on_own_thread;
use crate::event::{Event, HostReturn, Jid, JobStart};
use crate::job::{Connections, INTERRUPTED, LiveOutput, Origin, Outcome, Recorder};
use crate::journal::Entry;
use crate::mine::JobMine;
use crate::sources::Sources;
use crate::{Interrupt, Job, Master, Order, Target, TargetKind, Targeted};
use crate::{reference, runners};

/// How deeply runners may start runners, so that an orchestration that calls itself ends.
const MAX_DEPTH: usize = 16;

static FUNCTIONS: LazyLock<Registry> =
    LazyLock::new(|| Registry([brine_host::FUNCTIONS.0, reference::SYS.0, &[runners::FROM_TEMPLATES]].concat().leak()));

pub struct RunnerJob {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    pub function: String,
    pub args: Args,
    pub interrupt: watch::Receiver<Interrupt>,
}

/// What a runner shares with the runners that it starts.
struct Family {
    runtime: Handle,
    origin: Origin,
    interrupt: watch::Receiver<Interrupt>,
    watcher: mpsc::UnboundedSender<Entry>,
    connections: Arc<Connections>,
    /// For each host, the boot in which it was first reached, or in which it was last found ready.
    boots: Mutex<HashMap<String, String>>,
}

#[derive(Clone)]
pub struct Controller {
    pub master: Arc<Master>,
    pub recorder: Arc<Recorder>,
    jid: Jid,
    depth: usize,
    family: Arc<Family>,
}

/// What a job on hosts came to.
#[derive(Default)]
pub struct Returns {
    pub by_host: BTreeMap<String, HostReturn>,
    pub boots: HashMap<String, String>,
}

impl Master {
    /// Runs a runner function to its end. `watcher` gets its events, and those of the runners that it starts.
    pub async fn run_runner(self: &Arc<Self>, job: RunnerJob, watcher: mpsc::UnboundedSender<Entry>) -> Result<Return> {
        self.run_runner_for(Origin::this_user(), job, watcher).await
    }

    /// As [`Self::run_runner`], in the name of `origin`.
    pub async fn run_runner_for(
        self: &Arc<Self>,
        origin: Origin,
        job: RunnerJob,
        watcher: mpsc::UnboundedSender<Entry>,
    ) -> Result<Return> {
        let RunnerJob { jid, function, args, interrupt } = job;
        let run = move |master: &_, family: &_| Controller::run(master, family, jid, None, &function, args);
        self.with_family(origin, interrupt, watcher, run).await
    }

    /// Runs a runner whose journal the backlog began and will end.
    pub(crate) async fn run_accepted(
        self: &Arc<Self>,
        start: JobStart,
        name: String,
        args: Args,
        recorder: Arc<Recorder>,
    ) {
        let (origin, host, journal) = (Origin::of(&start), start.master_id, recorder.clone());
        let run = move |master: &Arc<Self>, family: &Arc<Family>| {
            Controller { master: master.clone(), recorder, jid: start.jid, depth: 1, family: family.clone() }
                .perform(&name, args)
        };
        let returned =
            self.with_family(origin, watch::channel(Interrupt::None).1, mpsc::unbounded_channel().0, run).await;
        journal.record(Outcome::of_call(returned).of(&host));
    }

    pub(crate) fn describe_runner(&self, jid: Jid, name: &str, args: &Args, origin: Origin) -> JobStart {
        let order = Order::Call { function: format!("runner.{name}"), args: args.clone() };
        let target = Target::new(&self.config.id, TargetKind::List);
        let targeted = Targeted { target, hosts: vec![Host::new(&self.config.id)], undecided: Vec::new() };
        self.describe(jid, &order, &targeted, origin)
    }

    async fn with_family(
        self: &Arc<Self>,
        origin: Origin,
        interrupt: watch::Receiver<Interrupt>,
        watcher: mpsc::UnboundedSender<Entry>,
        run: impl FnOnce(&Arc<Self>, &Arc<Family>) -> Result<Return> + Send + 'static,
    ) -> Result<Return> {
        let (runtime, connections) = (Handle::current(), Arc::<Connections>::default());
        let mut killed = interrupt.clone();
        let killer = tokio::spawn(async move {
            if killed.wait_for(|&level| level == Interrupt::Kill).await.is_ok() {
                brine_host::process::kill_all();
            }
        });
        if self.config.settings.flag("stream") {
            self.stream_own_commands(&watcher);
        }
        let family = Arc::new(Family {
            runtime,
            origin,
            interrupt,
            watcher,
            connections: connections.clone(),
            boots: Mutex::default(),
        });
        let master = self.clone();
        let returned = on_own_thread(move || {
            let returned = run(&master, &family);
            master.prune_journal();
            returned
        })
        .await;
        killer.abort();
        connections.close().await;
        returned?
    }

    /// An orchestration's `cmd` states run in this process.
    fn stream_own_commands(&self, watcher: &mpsc::UnboundedSender<Entry>) {
        // Weak, since the listener lasts for ever, and a watcher reads until its last sender is gone.
        let (watcher, id, output) = (watcher.downgrade(), self.config.id.clone(), Mutex::<LiveOutput>::default());
        brine_host::process::listen(move |printed| {
            let Some(watcher) = watcher.upgrade() else { return };
            let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
            output.take(&Recorder::new(None, watcher), &id, printed.pid, printed.is_stderr, printed.bytes);
        });
    }
}

impl Controller {
    pub fn of(context: &Context) -> Result<&Self> {
        (&*context.machine as &dyn Any).downcast_ref().ok_or_else(|| Error::new("this works only on the master"))
    }

    fn run(
        master: &Arc<Master>,
        family: &Arc<Family>,
        jid: Option<Jid>,
        parent: Option<&Self>,
        name: &str,
        args: Args,
    ) -> Result<Return> {
        let function = runners::find(name)?;
        let depth = parent.map_or(1, |parent| parent.depth + 1);
        if depth > MAX_DEPTH {
            fail!("runners may start runners only {MAX_DEPTH} deep: does an orchestration call itself?");
        }
        let (jid, log) = master.begin(jid, function.access == Access::Changes)?;
        let recorder = Arc::new(Recorder::new(log, family.watcher.clone()));
        let start = master.describe_runner(jid.clone(), name, &args, family.origin.clone());
        recorder.record(Event::Started(JobStart { parent: parent.map(|parent| parent.jid.clone()), ..start }));
        let controller =
            Self { master: master.clone(), recorder: recorder.clone(), jid, depth, family: family.clone() };
        let returned = controller.perform(name, args);
        recorder.record(Outcome::of_call(returned.clone()).of(&master.config.id));
        recorder.record(Event::Ended);
        returned
    }

    fn perform(self, name: &str, args: Args) -> Result<Return> {
        let function = runners::find(name)?;
        let mine = JobMine::new(self.master.clone(), self.family.runtime.clone(), self.family.interrupt.clone());
        let context = Sources::new(self.master.site.clone()).master_view().context(Default::default(), Arc::new(self));
        (function.body)(&Context { mine: Some(mine), ..context }, args).map_err(|error| Error::during(name, error))
    }

    /// Runs another runner function as a step of this one.
    pub fn run_runner(&self, name: &str, args: Args) -> Result<Return> {
        Self::run(&self.master, &self.family, None, Some(self), name, args)
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.family.runtime.block_on(work)
    }

    pub fn resolve(&self, target: Target) -> Result<Targeted> {
        let resolved = self.block_on(self.master.resolve(target, self.family.interrupt.clone()));
        resolved.map_err(|fault| Error::new(fault.to_string()))
    }

    /// Runs a job on hosts as the step `step`. A probe gets new connections, since the kept ones may be dead.
    pub async fn run_job(&self, step: &str, targeted: Targeted, order: Order) -> Result<Returns> {
        let is_probe = matches!(order, Order::Probe { .. });
        if is_probe {
            targeted.hosts.iter().for_each(|host| self.family.connections.forget(host));
        }
        let mut job = Job::new(targeted, order, self.family.interrupt.clone());
        job.origin = self.family.origin.clone();
        job.parent = Some((self.jid.clone(), self.family.connections.clone()));
        let (watcher, mut entries) = mpsc::unbounded_channel();
        let mut returns = Returns::default();
        let follow = async {
            while let Some(Entry { event, .. }) = entries.recv().await {
                if !is_probe {
                    self.recorder.record(Event::Step { step: step.to_owned(), event: event.clone().into() });
                }
                match event {
                    Event::Returned(returned) => drop(returns.by_host.insert(returned.host.clone(), returned)),
                    Event::Reached { host, boot } => drop(returns.boots.entry(host).or_insert(boot)),
                    Event::Waiting { host, holder } => {
                        self.report_wait(
                            step,
                            format!("{host} is held by {}", holder.as_deref().unwrap_or("another job")),
                        );
                    }
                    notice @ Event::Notice { .. } => self.recorder.record(notice),
                    _ => {}
                }
            }
        };
        tokio::join!(self.master.run(job, watcher), follow).0?;
        if !is_probe {
            let mut boots = self.boots();
            for (host, boot) in &returns.boots {
                boots.entry(host.clone()).or_insert_with(|| boot.clone());
            }
        }
        Ok(returns)
    }

    pub fn boots(&self) -> std::sync::MutexGuard<'_, HashMap<String, String>> {
        self.family.boots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report_wait(&self, step: &str, reason: String) {
        self.recorder.record(Event::StepWaiting { step: step.to_owned(), reason });
    }

    pub fn is_interrupted(&self) -> bool {
        *self.family.interrupt.borrow() != Interrupt::None
    }

    /// Fails as soon as the user interrupts.
    pub fn pause(&self, duration: Duration) -> Result<()> {
        let mut interrupt = self.family.interrupt.clone();
        let is_interrupted = self.block_on(async {
            tokio::select! {
                biased;
                Ok(_) = interrupt.wait_for(|&level| level != Interrupt::None) => true,
                () = tokio::time::sleep(duration) => false,
            }
        });
        if is_interrupted { Err(Error::new(INTERRUPTED)) } else { Ok(()) }
    }
}

impl Machine for Controller {
    fn functions(&self) -> &Registry {
        &FUNCTIONS
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        (function.body)(context, args)
    }
}

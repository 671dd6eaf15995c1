//! The mine. A query is a small job of its own, which takes no turn and no lock, so hosts that are busy with the
//! asking job answer it too.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use brine_functions::arguments::FromArgument;
use brine_functions::{Access, Args, Context, Error, Mine, MineQuery, Result, Return, fail};
use brine_roster::Host;
use brine_value::suggest::slip_of_id;
use brine_value::{Map, Value};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use crate::job::INTERRUPTED;
use crate::{Interrupt, Job, JobRequest, Master, Target, TargetKind};
use brine_site::sources::Sources;
use brine_store::event::{Event, HostReturn};

const SETTING: &str = "mine_functions";
/// The key by which an entry names the function that it is an alias for.
const ALIAS_KEY: &str = "mine_function";
/// Hosts choose their queries, so what is kept of them has a limit.
const MOST_REMEMBERED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Asker {
    Master,
    /// It gets only what is configured, and cannot probe others' pillar by its target.
    Host,
}

type Returns = Arc<OnceLock<Result<Map>>>;

/// One job's view of the mine: however many of its hosts put a query, the others are asked once.
pub struct JobMine {
    master: Arc<Master>,
    /// The hosts answer from the asking job's snapshot.
    sources: Sources,
    runtime: Handle,
    interrupt: watch::Receiver<Interrupt>,
    remembered: Mutex<HashMap<(MineQuery, Asker), Returns>>,
}

impl JobMine {
    pub fn new(
        master: Arc<Master>,
        sources: Sources,
        runtime: Handle,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Arc<Self> {
        Arc::new(Self { master, sources, runtime, interrupt, remembered: Mutex::default() })
    }

    /// Blocks until the hosts have answered.
    pub fn answer(&self, query: &MineQuery, asker: Asker) -> Result<Map> {
        let returns = {
            let mut remembered = self.remembered.lock();
            if remembered.len() >= MOST_REMEMBERED {
                remembered.clear();
            }
            remembered.entry((query.clone(), asker)).or_default().clone()
        };
        returns.get_or_init(|| self.runtime.block_on(self.collect(query, asker))).clone()
    }

    async fn collect(&self, query: &MineQuery, asker: Asker) -> Result<Map> {
        let target = Target::new(&query.target, TargetKind::from_argument(query.target_type.as_str().into())?);
        let target = Target { sources: Some(self.sources.clone()), ..target };
        let matching = self.master.matching(target, asker == Asker::Master, self.interrupt.clone()).await;
        let targeted = matching.map_err(|fault| Error::new(fault.to_string()))?;
        let order = JobRequest::Mine(MineCall { name: query.function.clone(), asker });
        let (watcher, mut entries) = mpsc::unbounded_channel();
        let mut job = Job::new(targeted, order, self.interrupt.clone());
        job.sources = Some(self.sources.clone());
        self.master.run(job, watcher).await?;
        if *self.interrupt.borrow() != Interrupt::None {
            fail!("{INTERRUPTED}");
        }
        let (mut values, mut failures) = (BTreeMap::new(), BTreeMap::new());
        while let Ok(entry) = entries.try_recv() {
            match entry.event {
                Event::Returned(HostReturn { host, value: Value::List(mut found), failed: false, .. }) => {
                    values.extend(found.pop().map(|value| (host, value)));
                }
                Event::Returned(HostReturn { host, value, .. }) => drop(failures.insert(host, value.to_string())),
                _ => {}
            }
        }
        let call = format!("mine.get('{}', '{}')", query.target, query.function);
        failures.iter().for_each(|(host, cause)| tracing::warn!("{call} has no answer from {host}: {cause}"));
        if !failures.is_empty() && !self.master.config.keys.mine_skip_failed {
            // The causes stay in the master's log, since they may quote other hosts' pillar.
            let hosts = Vec::from_iter(failures.into_keys()).join(", ");
            fail!("{call} has no answer from {hosts}, so its result would be incomplete; the master's log says why");
        }
        if values.is_empty() && failures.is_empty() {
            tracing::warn!("{call} is empty: no host that matches has this among its {SETTING}");
        }
        Ok(values.into_iter().collect())
    }
}

impl Mine for JobMine {
    fn get(&self, query: &MineQuery) -> Result<Map> {
        self.answer(query, Asker::Master)
    }
}

/// What a query asks of each host.
#[derive(Clone, Debug)]
pub struct MineCall {
    pub name: String,
    asker: Asker,
}

impl MineCall {
    /// This is the return of a host that has no such mine function, or that the target does not mean.
    pub fn no_value() -> Return {
        Value::List(Vec::new()).into()
    }

    /// Returns a list of the host's one value, so that it cannot be taken for [`Self::no_value`].
    pub fn answer(&self, host: &Host, context: &Context, config: &Map) -> Result<Return> {
        let Some((function, args)) = self.resolve(host, context, config)? else { return Ok(Self::no_value()) };
        let returned = context.call(&function, args)?;
        Ok(if returned.failed { returned } else { Value::List(vec![returned.value]).into() })
    }

    /// Finds the function and arguments that the name stands for in the roster, or else the pillar, or else the config.
    fn resolve(&self, host: &Host, context: &Context, config: &Map) -> Result<Option<(String, Args)>> {
        let tables = [context.pillar.get(SETTING), config.get(SETTING)].map(|table| table.and_then(Value::as_map));
        let tables = || [host.mine_functions.as_ref()].into_iter().chain(tables).flatten();
        if let Some(entry) = tables().find_map(|table| table.get(self.name.as_str())) {
            return self.call_in(entry).map(Some);
        }
        match context.function(&self.name) {
            Ok(function) => {
                let is_allowed = self.asker == Asker::Master && function.access != Access::Changes;
                Ok(is_allowed.then(|| (self.name.clone(), Args::default())))
            }
            Err(_) => match slip_of_id(&self.name, tables().flat_map(|table| table.keys()).filter_map(Value::as_str)) {
                Some(meant) => fail!("'{}' is not among its {SETTING}; did you mean '{meant}'?", self.name),
                None => Ok(None),
            },
        }
    }

    /// An entry is a mapping of named arguments, or a list of unnamed ones and such mappings.
    fn call_in(&self, entry: &Value) -> Result<(String, Args)> {
        let mut args = Args::default();
        for item in entry.as_list().unwrap_or(std::slice::from_ref(entry)) {
            match item {
                Value::Map(named) => args.named.extend(named.clone()),
                Value::Null if entry.is_null() => {}
                unnamed => args.positional.push(unnamed.clone()),
            }
        }
        let function = args.named.remove(ALIAS_KEY).map(String::from_argument).transpose()?;
        if args.named.contains_key("allow_tgt") {
            fail!("brine does not support 'allow_tgt' in {SETTING}");
        }
        Ok((function.unwrap_or_else(|| self.name.clone()), args))
    }
}

//! The mine. A query is a small job of its own, which takes no turn and no lock, so hosts that are busy with the
//! asking job answer it too.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use brine_functions::arguments::FromArgument;
use brine_functions::{Access, Args, Context, Error, Mine, MineQuery, Result, fail};
use brine_roster::Host;
use brine_value::{Map, Value};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use crate::job::INTERRUPTED;
use crate::{Interrupt, Job, JobRequest, Master, Target, TargetKind};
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
    runtime: Handle,
    interrupt: watch::Receiver<Interrupt>,
    remembered: Mutex<HashMap<(MineQuery, Asker), Returns>>,
}

impl JobMine {
    pub fn new(master: Arc<Master>, runtime: Handle, interrupt: watch::Receiver<Interrupt>) -> Arc<Self> {
        Arc::new(Self { master, runtime, interrupt, remembered: Mutex::default() })
    }

    /// Blocks until the hosts have answered.
    pub fn answer(&self, query: &MineQuery, asker: Asker) -> Result<Map> {
        let returns = {
            let mut remembered = self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
            if remembered.len() >= MOST_REMEMBERED {
                remembered.clear();
            }
            remembered.entry((query.clone(), asker)).or_default().clone()
        };
        returns.get_or_init(|| self.runtime.block_on(self.collect(query, asker))).clone()
    }

    async fn collect(&self, query: &MineQuery, asker: Asker) -> Result<Map> {
        let target = Target::new(&query.target, TargetKind::from_argument(query.target_type.as_str().into())?);
        let matching = self.master.matching(target, asker == Asker::Master, self.interrupt.clone()).await;
        let targeted = matching.map_err(|fault| Error::new(fault.to_string()))?;
        let order = JobRequest::Mine(MineCall { name: query.function.clone(), asker });
        let (watcher, mut entries) = mpsc::unbounded_channel();
        self.master.run(Job::new(targeted, order, self.interrupt.clone()), watcher).await?;
        if *self.interrupt.borrow() != Interrupt::None {
            fail!("{INTERRUPTED}");
        }
        let mut returns = BTreeMap::new();
        while let Ok(entry) = entries.try_recv() {
            match entry.event {
                Event::Returned(HostReturn { host, value, failed: false, .. }) => drop(returns.insert(host, value)),
                Event::Returned(HostReturn { host, value, .. }) => {
                    tracing::warn!("mine.get leaves out {host}: {value}");
                }
                _ => {}
            }
        }
        Ok(returns.into_iter().collect())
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
    /// The function and arguments that the name stands for in the roster, or else the pillar, or else the config.
    pub fn resolve(&self, host: &Host, context: &Context, config: &Map) -> Result<(String, Args)> {
        let tables = [context.pillar.get(SETTING), config.get(SETTING)].map(|table| table.and_then(Value::as_map));
        let mut tables = [host.mine_functions.as_ref()].into_iter().chain(tables).flatten();
        let is_harmless = || context.function(&self.name).is_ok_and(|it| it.access != Access::Changes);
        match tables.find_map(|table| table.get(self.name.as_str())) {
            Some(entry) => self.call_in(entry),
            None if self.asker == Asker::Master && is_harmless() => Ok((self.name.clone(), Args::default())),
            None => fail!("'{}' is not among its {SETTING}", self.name),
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

//! Jobs that no caller waits for. They go into the store's backlog, from where any daemon runs them, and from where
//! another picks them up if that one dies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Args, Error, Result, fail};
use brine_store::backlog::{Share, Submission, Submitted};
use brine_value::{Value, json, yaml};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;

use crate::blocking::on_blocking_thread;
use crate::event::{Event, Jid, JobStart, ReturnKind};
use crate::job::{FromBacklog, Launched, Outcome, Recorder};
use crate::journal::Entry;
use crate::{Choices, Interrupt, Job, Master, Order, Origin, Target, TargetKind, Targeted, runners};

const FORMAT: u32 = 1;
/// A host keeps a job's record for a day. Near that age, a missing record no longer shows that the job never began.
const RECORDS_TRUSTED_FOR: Duration = Duration::from_secs(20 * 60 * 60);
/// How long a job for one boot waits for its host to answer again, and how often it tries.
const BOOT_AWAITED_FOR: Duration = Duration::from_secs(60 * 60);
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

pub struct Errand {
    /// One is made if none is given.
    pub jid: Option<Jid>,
    /// Of errands with the same key, only the first is accepted.
    pub key: Option<String>,
    pub origin: Origin,
    pub work: ErrandWork,
}

pub enum ErrandWork {
    Hosts {
        targeted: Targeted,
        order: Order,
        choices: Box<Choices>,
        /// Run only in this boot of the host.
        boot: Option<String>,
    },
    Runner {
        function: String,
        args: Args,
    },
}

/// An errand as the backlog has it.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    call: Call,
    choices: Choices,
    boot: Option<String>,
    undecided: Vec<(String, String)>,
}

/// The arguments are YAML, since JSON would turn their numeric keys into text.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Function { name: String, args: String },
    Runner { name: String, args: String },
    Raw(String),
}

fn pack(Args { positional, named }: Args) -> Result<String> {
    let text = yaml::dump(
        &vec![Value::from(positional), named.into()].into(),
        &yaml::Style { sort_keys: false, ..Default::default() },
    );
    unpack(&text).map(|_| text)
}

fn unpack(text: &str) -> Result<Args> {
    let value = yaml::load(text).map_err(|cause| Error::during("cannot store the job's arguments", cause))?;
    match value.as_list() {
        Some([Value::List(positional), Value::Map(named)]) => {
            Ok(Args { positional: positional.clone(), named: named.clone() })
        }
        _ => fail!("the job's stored arguments are damaged"),
    }
}

impl Stored {
    fn read(order: &Value) -> Result<Self> {
        if order.get("format").and_then(Value::as_int) > Some(FORMAT.into()) {
            fail!("a newer brine accepted this job; nothing was run");
        }
        let read = serde_json::from_str(&json::dump(order, &json::Style::default()));
        read.map_err(|cause| Error::during("the stored job is damaged", cause))
    }
}

/// What a journal says of the hosts of an adopted share.
#[derive(Default)]
struct Past {
    returned: HashSet<String>,
    reached: HashMap<String, (String, Timestamp)>,
}

impl Master {
    /// Returns once the job would survive a power cut; with `None`, if its key has been used before.
    pub async fn submit(
        self: &Arc<Self>,
        Errand { jid: given, key, origin, work }: Errand,
    ) -> Result<Option<JobStart>> {
        let jid = given.clone().unwrap_or_else(Jid::now);
        let (start, stored) = match work {
            ErrandWork::Hosts { targeted, order, choices, boot } => {
                let start = self.describe(jid, &order, &targeted, origin);
                let call = match order {
                    Order::Call { function, args } => Call::Function { name: function, args: pack(args)? },
                    Order::Raw(line) => Call::Raw(line),
                    Order::Probe { .. } | Order::Mine(_) => fail!("a probe cannot wait in the backlog"),
                };
                (start, Stored { format: FORMAT, call, choices: *choices, boot, undecided: targeted.undecided })
            }
            ErrandWork::Runner { function, args } => {
                runners::find(&function)?;
                let start = self.describe_runner(jid, &function, &args, origin);
                let call = Call::Runner { name: function, args: pack(args)? };
                (start, Stored { format: FORMAT, call, choices: Choices::default(), boot: None, undecided: Vec::new() })
            }
        };
        let order = serde_json::to_value(stored).and_then(serde_json::from_value);
        let mut submission =
            Submission { start, order: order.map_err(|cause| Error::during("cannot store the job", cause))? };
        let backlog = self.store.backlog.clone();
        on_blocking_thread(move || {
            loop {
                match (backlog.submit(key.as_deref(), &submission)?, &given) {
                    (Submitted::Accepted, _) => return Ok(Some(submission.start)),
                    (Submitted::KeyTaken, _) => return Ok(None),
                    (Submitted::JidTaken, Some(jid)) => fail!("job {jid} exists already, and is not run again"),
                    (Submitted::JidTaken, None) => submission.start.jid = Jid::now(),
                }
            }
        })
        .await
    }

    /// Takes the share's places in the queue, so that shares which are started in order run in order. What it returns
    /// runs the share to its end, and tells `watcher` of all but its start and its end.
    pub async fn start_share(
        self: &Arc<Self>,
        Share { submission: Submission { start, order }, hosts, is_adopted, log }: Share,
        watcher: UnboundedSender<Entry>,
    ) -> impl Future<Output = ()> + use<> {
        let (inner_watcher, mut entries) = mpsc::unbounded_channel();
        let past = if is_adopted { self.recall(&start.jid).await } else { Past::default() };
        let mut left: HashSet<_> = hosts.iter().filter(|&host| !past.returned.contains(host)).cloned().collect();
        let recorder = Arc::new(Recorder::new(Some(log), inner_watcher));
        let claimed = Claimed { master: self.clone(), start, order, past, is_adopted, recorder };
        let mut next = claimed.launch(&left).await;
        async move {
            let began = tokio::time::Instant::now();
            loop {
                let mut running = std::pin::pin!(claimed.run(next));
                let mut pass_on = |entry: Entry| {
                    if let Event::Returned(returned) = &entry.event {
                        left.remove(&returned.host);
                    }
                    let _ = watcher.send(entry);
                };
                loop {
                    tokio::select! {
                        biased;
                        Some(entry) = entries.recv() => pass_on(entry),
                        () = &mut running => break,
                    }
                }
                std::iter::from_fn(|| entries.try_recv().ok()).for_each(pass_on);
                if left.is_empty() {
                    break;
                }
                for host in &left {
                    let _ = watcher.send(Entry {
                        time: Timestamp::now(),
                        event: Event::Waiting { host: host.clone(), holder: None },
                    });
                }
                tokio::time::sleep(BETWEEN_TRIES).await;
                next = if began.elapsed() < BOOT_AWAITED_FOR {
                    claimed.launch(&left).await
                } else {
                    let lost =
                        || Outcome { kind: ReturnKind::Unreachable, ..Outcome::error("the host did not answer again") };
                    left.iter().for_each(|host| claimed.recorder.record(lost().of(host)));
                    Next::Nothing
                };
            }
            claimed.finish(hosts).await;
        }
    }

    /// Nothing is begun on a guess, so this waits for the store.
    async fn recall(&self, jid: &Jid) -> Past {
        let (journal, jid) = (self.store.journal.clone(), jid.clone());
        let mut past = Past::default();
        for Entry { time, event } in insist(move || journal.read(&jid, usize::MAX)).await.into_iter().flatten() {
            match event {
                Event::Returned(returned) => drop(past.returned.insert(returned.host)),
                Event::Reached { host, boot } => drop(past.reached.insert(host, (boot, time))),
                _ => {}
            }
        }
        past
    }
}

async fn insist<T: Send + 'static>(call: impl Fn() -> Result<T> + Clone + Send + 'static) -> T {
    loop {
        match on_blocking_thread(call.clone()).await {
            Ok(answer) => return answer,
            Err(error) => tracing::warn!("{error}; trying again"),
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}

/// A share that this daemon is running.
struct Claimed {
    master: Arc<Master>,
    start: JobStart,
    order: Value,
    past: Past,
    is_adopted: bool,
    recorder: Arc<Recorder>,
}

enum Next {
    Nothing,
    Visit(Box<Launched>),
    Runner(String, Args),
}

impl Claimed {
    async fn launch(&self, hosts: &HashSet<String>) -> Next {
        if hosts.is_empty() {
            return Next::Nothing;
        }
        self.try_launch(hosts).await.unwrap_or_else(|error| {
            hosts.iter().for_each(|host| self.recorder.record(Outcome::error(&error).of(host)));
            Next::Nothing
        })
    }

    async fn try_launch(&self, ids: &HashSet<String>) -> Result<Next> {
        let Stored { call, choices, boot, undecided, .. } = Stored::read(&self.order)?;
        let order = match call {
            Call::Runner { .. } | Call::Raw(_) if self.is_adopted => {
                fail!("the daemon that had this job ended first; its outcome is unknown, and it is not run again");
            }
            Call::Runner { name, args } => return Ok(Next::Runner(name, unpack(&args)?)),
            Call::Raw(line) => Order::Raw(line),
            Call::Function { name, args } => Order::Call { function: name, args: unpack(&args)? },
        };
        let mut hosts = self.master.listed(brine_roster::Target::List(ids.iter().cloned().collect()), &choices).await?;
        let is_stale =
            |id| self.past.reached.get(id).is_some_and(|(_, time)| *time < Timestamp::now() - RECORDS_TRUSTED_FOR);
        let mut undecided: HashMap<_, _> = undecided.into_iter().filter(|(id, _)| ids.contains(id)).collect();
        let listed: HashSet<_> = hosts.iter().map(|host| &host.id).collect();
        for id in ids {
            if !listed.contains(id) {
                undecided.insert(id.clone(), "the host is no longer in the roster".into());
            } else if is_stale(id) {
                undecided.insert(id.clone(), "the job was left too long ago for the host to know its outcome".into());
            }
        }
        hosts.retain(|host| ids.contains(&host.id) && !undecided.contains_key(&host.id));
        let target = Target::new(&self.start.target, TargetKind::List);
        let targeted = Targeted { target, hosts, undecided: undecided.into_iter().collect() };
        let mut job = Job::new(targeted, order, watch::channel(Interrupt::None).1);
        let reached = self.past.reached.iter().map(|(id, (boot, _))| (id.clone(), boot.clone())).collect();
        (job.choices, job.from_backlog) = (choices, Some(FromBacklog { reached, boot }));
        Ok(Next::Visit(self.master.launch(job, self.start.jid.clone(), self.recorder.clone()).await.into()))
    }

    async fn run(&self, next: Next) {
        match next {
            Next::Nothing => {}
            Next::Visit(launched) => launched.visit_all().await,
            Next::Runner(name, args) => {
                self.master.run_accepted(self.start.clone(), name, args, self.recorder.clone()).await
            }
        }
    }

    async fn finish(self, hosts: Vec<String>) {
        let Self { master, start, recorder, .. } = self;
        drop(recorder);
        insist(move || master.store.backlog.finish(&start, &hosts).map(|()| master.prune_journal())).await;
    }
}

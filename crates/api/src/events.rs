//! The store's news as Salt's events, for `/events` and the reactor.

use std::collections::HashMap;
use std::sync::Arc;

use brine_functions::Result;
use brine_master::on_blocking_thread;
use brine_store::event::{Event, HostReturn, Jid, JobStart, ReturnKind};
use brine_store::feed::{Announcement, News};
use brine_store::journal::Entry;
use brine_value::{Map, Value, map};
use jiff::Timestamp;
use tokio::sync::{broadcast, mpsc};

use crate::daemon::Daemon;
use crate::metrics::Counter;

/// How far a listener may fall behind before it is cut off.
pub const EVENTS_AHEAD: usize = 2048;
/// Jobs whose process was killed never end, so the starts that are kept at hand have a limit.
const STARTS_KEPT: usize = 4096;

pub struct SaltEvent {
    pub tag: String,
    pub data: Value,
    pub about: About,
}

/// What decides who may see an event.
pub enum About {
    Job(Arc<JobStart>),
    Host(String),
    Anything,
}

pub struct Hub(broadcast::Sender<Arc<SaltEvent>>);

impl Default for Hub {
    fn default() -> Self {
        Self(broadcast::Sender::new(EVENTS_AHEAD))
    }
}

impl Hub {
    pub fn listen(&self) -> broadcast::Receiver<Arc<SaltEvent>> {
        self.0.subscribe()
    }

    pub fn listeners(&self) -> usize {
        self.0.receiver_count()
    }
}

pub fn stamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string()
}

/// As a minion gives it: 2 where states failed.
pub fn retcode(returned: &HostReturn) -> i64 {
    match returned.kind {
        _ if !returned.failed => 0,
        ReturnKind::States => 2,
        ReturnKind::Unreachable => 255,
        ReturnKind::Data | ReturnKind::Faults | ReturnKind::Error => 1,
    }
}

impl SaltEvent {
    pub fn new(tag: String, mut data: Map, about: About) -> Self {
        data.insert("_stamp", stamp(Timestamp::now()));
        Self { tag, data: data.into(), about }
    }

    /// `None` for an entry that Salt has no event for.
    pub fn of_job(start: &Arc<JobStart>, Entry { time, event }: Entry) -> Option<Self> {
        let (jid, is_runner) = (&start.jid, start.function.starts_with("runner."));
        let (tag, details) = match event {
            Event::Started(_) if is_runner => {
                (format!("salt/run/{jid}/new"), map! { "fun_args" => start.arguments.clone() })
            }
            Event::Started(_) => {
                let details = map! {
                    "tgt" => &start.target,
                    "tgt_type" => &start.target_type,
                    "arg" => start.arguments.clone(),
                    "minions" => start.hosts.clone(),
                    "missing" => Vec::<Value>::new(),
                };
                (format!("salt/job/{jid}/new"), details)
            }
            Event::Returned(returned) => {
                let tag = if is_runner {
                    format!("salt/run/{jid}/ret")
                } else {
                    format!("salt/job/{jid}/ret/{}", returned.host)
                };
                let details = map! {
                    "id" => &returned.host,
                    "fun_args" => start.arguments.clone(),
                    "retcode" => retcode(&returned),
                    "success" => !returned.failed,
                    "return" => returned.value,
                };
                (tag, details)
            }
            _ => return None,
        };
        let mut data = map! { "jid" => jid.as_str(), "fun" => &start.function, "user" => &start.user };
        data.extend(details);
        data.extend(start.metadata.iter().map(|metadata| ("metadata".into(), Value::clone(metadata))));
        data.insert("_stamp", stamp(time));
        Some(Self { tag, data: data.into(), about: About::Job(start.clone()) })
    }

    /// Shows it to the listeners of every daemon. It sets off no reaction.
    pub async fn announce(&self, daemon: &Daemon) -> Result<()> {
        let host = if let About::Host(host) = &self.about { Some(host.clone()) } else { None };
        let (feed, announcement) =
            (daemon.store.feed.clone(), Announcement { tag: self.tag.clone(), data: self.data.clone(), host });
        on_blocking_thread(move || feed.announce(&announcement)).await
    }
}

/// `None` for a job that is not in the journal.
pub async fn start_of(daemon: &Daemon, jid: &Jid) -> Result<Option<JobStart>> {
    let (journal, jid) = (daemon.store.journal.clone(), jid.clone());
    let first = on_blocking_thread(move || journal.read(&jid, 1)).await?.into_iter().flatten().next();
    Ok(first.and_then(|entry| if let Event::Started(start) = entry.event { Some(start) } else { None }))
}

pub async fn publish(daemon: Arc<Daemon>, mut news: mpsc::Receiver<News>) {
    let mut starts = HashMap::new();
    while let Some(news) = news.recv().await {
        let event = match news {
            News::Announced(Announcement { tag, data, host }) => {
                Arc::new(SaltEvent { tag, data, about: host.map_or(About::Anything, About::Host) })
            }
            News::Job(jid, entry) => {
                let Some(event) = translate(&daemon, &mut starts, jid, entry).await else { continue };
                daemon.reactor.hear(&daemon, &event);
                event
            }
        };
        let _ = daemon.hub.0.send(event);
    }
    tracing::error!("the store's feed has ended: there will be no more events");
}

async fn translate(
    daemon: &Daemon,
    starts: &mut HashMap<Jid, Arc<JobStart>>,
    jid: Jid,
    entry: Entry,
) -> Option<Arc<SaltEvent>> {
    let start = match (&entry.event, starts.remove(&jid)) {
        (Event::Ended, _) => return None,
        (Event::Started(start), _) => start.clone().into(),
        (_, Some(start)) => start,
        (_, None) => start_of(daemon, &jid).await.inspect_err(|error| tracing::warn!("{error}")).ok()??.into(),
    };
    if let Event::Returned(returned) = &entry.event {
        daemon.metrics.count_outcome(Counter::Returns, returned.failed);
    }
    if starts.len() >= STARTS_KEPT {
        starts.clear();
    }
    let event = SaltEvent::of_job(&start, entry);
    starts.insert(jid, start);
    event.map(Arc::new)
}

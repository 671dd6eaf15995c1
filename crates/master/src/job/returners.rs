//! Hands a job's returns to the Python returners that the config names. The journal has them in any case.

use brine_functions::{Args, Context, Plugin, Result, fail};
use brine_site::config::Config;
use brine_store::event::{Event, HostReturn};
use brine_value::{Map, Value, map};
use parking_lot::Mutex;

use super::{JobContext, JobRequest};

/// Salt's default, whose work the journal does.
const OWN_CACHE: &str = "local_cache";

pub struct Returners {
    job_caches: Vec<String>,
    event_returners: Vec<String>,
    arguments: Vec<Value>,
    returns: Mutex<Vec<HostReturn>>,
}

impl Returners {
    /// Returns `None` if the config names none, or the job leaves no journal.
    pub fn of(config: &Config, request: &JobRequest) -> Option<Self> {
        let keys = &config.keys;
        let named = [&keys.master_job_cache, &keys.ext_job_cache].into_iter().flatten();
        let mut job_caches: Vec<_> = named.filter(|name| !name.is_empty() && *name != OWN_CACHE).cloned().collect();
        job_caches.dedup();
        let event_returners: Vec<_> = keys.event_return.iter().filter(|name| !name.is_empty()).cloned().collect();
        let is_wanted = request.is_journaled() && !(job_caches.is_empty() && event_returners.is_empty());
        is_wanted.then(|| Self {
            job_caches,
            event_returners,
            arguments: request.arguments(),
            returns: Mutex::default(),
        })
    }

    pub fn note(&self, returned: &HostReturn) {
        self.returns.lock().push(returned.clone());
    }

    /// A returner that fails costs a notice, since the job has run. This blocks.
    pub fn deliver(&self, job: &JobContext) {
        let returns = std::mem::take(&mut *self.returns.lock());
        let (jid, context) = (job.jid.as_str(), job.sources.master_context());
        let call = map! { "jid" => jid, "fun" => &job.function };
        let ids: Value = returns.iter().map(|returned| &returned.host).collect();
        let mut load = call.clone();
        load.extend(map! { "arg" => self.arguments.clone(), "tgt" => ids, "tgt_type" => "list" });
        let describe = |HostReturn { host, value, failed, .. }: &HostReturn| {
            let mut data = map! { "id" => host, "return" => value.clone(), "fun_args" => self.arguments.clone() };
            data.extend(call.clone().into_iter().chain(map! { "success" => !failed, "retcode" => i32::from(*failed) }));
            data
        };
        let event =
            |it: &HostReturn| map! { "tag" => format!("salt/job/{jid}/ret/{}", it.host), "data" => describe(it) };
        let report = |name: &str, outcome: Result<()>| {
            if let Err(error) = outcome {
                let message = format!("the returner '{name}' did not get the job's returns: {error}");
                job.recorder.record(Event::Notice { host: context.id.clone(), message });
            }
        };
        for name in &self.job_caches {
            let saved = send(&context, name, "save_load", vec![jid.into(), load.clone().into()]);
            let each = |returned| require(&context, name, "returner", describe(returned).into());
            report(name, returns.iter().try_for_each(each).and(saved.map(drop)));
        }
        for name in &self.event_returners {
            report(
                name,
                require(&context, name, "event_return", returns.iter().map(event).collect::<Vec<Map>>().into()),
            );
        }
    }
}

/// Returns whether the returner has that function. Like the journal, it gets no secret.
fn send(context: &Context, returner: &str, function: &str, arguments: Vec<Value>) -> Result<bool> {
    let masked = Args::positional(arguments.iter().map(|value| brine_site::secrets::known().mask_value(value)));
    Ok(context.plugin(Plugin::Returner, &format!("{returner}.{function}"), masked)?.is_some())
}

fn require(context: &Context, returner: &str, function: &str, argument: Value) -> Result<()> {
    if !send(context, returner, function, vec![argument])? {
        fail!("{returner}.{function} {}", context.lacks(""));
    }
    Ok(())
}

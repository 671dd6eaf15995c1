use std::collections::HashMap;

use brine_functions::arguments::{Ignored, OneOrMany, Unsupported};
use brine_functions::{Context, Error, Function, Result, arguments, fail, functions};
use brine_value::{Map, Value, glob, map};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::orchestrator::Orchestrator;
use brine_master::Patience;
use brine_store::control::Cancellation;
use brine_store::event::{Event, HostReturn, Jid, JobStart};
use brine_store::journal::{Entry, Journal};

pub const FUNCTIONS: &[Function] = functions! {
    /// Lists the jobs in the journal, by id.
    "jobs.list_jobs" => list_jobs, Reads;
    /// Shows what each host returned for a job.
    "jobs.lookup_jid" => lookup_jid, Reads;
    /// Shows a job with its returns.
    "jobs.list_job" => list_job, Reads;
    /// Shows a job with its returns, under its id.
    "jobs.print_job" => print_job, Reads;
    /// Tells for each host whether a job succeeded there.
    "jobs.exit_success" => exit_success, Reads;
    /// Lists the jobs whose process is running, with the hosts that have yet to return.
    "jobs.active" => active, Reads;
    /// Ends a job that is queued, rendering or running, whichever process has it.
    "jobs.cancel" => cancel, Changes;
};

arguments! {
    struct Search {
        _ext_source: Unsupported,
        _outputter: Unsupported,
        _search_metadata: Unsupported,
        /// Globs, of which the function has to match one.
        search_function: OneOrMany<String>,
        /// Globs, of which the target has to match one.
        search_target: OneOrMany<String>,
        /// The earliest start in UTC, as `2026-01-31 12:00`.
        start_time: Option<String>,
        /// The latest start in UTC.
        end_time: Option<String>,
        /// It is too quick to need any.
        _display_progress: Ignored,
    }

    struct Lookup {
        jid: String,
        _ext_source: Unsupported,
        /// Show the hosts that returned.
        returned: bool = true,
        /// Show the hosts that did not.
        missing: bool = false,
        /// It is too quick to need any.
        _display_progress: Ignored,
    }

    struct OneJob {
        jid: String,
        _ext_source: Unsupported,
        /// It is too quick to need any.
        _display_progress: Ignored,
    }

    struct Cancel {
        jid: String,
        /// Let the running states finish, in place of killing their commands.
        graceful: bool = false,
    }

    struct Active {
        /// It is too quick to need any.
        _display_progress: Ignored,
    }
}

/// A job as its journal tells it.
struct Story {
    start: JobStart,
    started: Timestamp,
    returns: Vec<HostReturn>,
}

impl Story {
    /// Returns `None` for a job that is gone, or that died before its first line.
    fn read(journal: &dyn Journal, jid: &Jid) -> Result<Option<Self>> {
        Ok(journal.read(jid, usize::MAX)?.and_then(Self::of))
    }

    fn of(entries: impl IntoIterator<Item = Entry>) -> Option<Self> {
        let mut story: Option<Self> = None;
        let mut corrections = HashMap::new();
        for entry in entries {
            match (entry.event, &mut story) {
                (Event::Started(start), None) => story = Some(Self { start, started: entry.time, returns: Vec::new() }),
                (Event::Returned(returned), Some(story)) => story.returns.push(returned),
                (Event::Corrected(returned), _) => drop(corrections.entry(returned.host.clone()).or_insert(returned)),
                (Event::Secrets(texts), _) => texts.iter().for_each(|text| brine_site::secrets::keep(text)),
                _ => {}
            }
        }
        for returned in story.iter_mut().flat_map(|story| &mut story.returns) {
            if let Some(corrected) = corrections.remove(&returned.host) {
                *returned = corrected;
            }
        }
        story
    }

    /// Reads a job, once its hosts have been asked for the results that the journal lacks.
    fn find(context: &Context, jid: &str) -> Result<Self> {
        let (orchestrator, jid) = (Orchestrator::of(context)?, jid.parse::<Jid>().map_err(Error::new)?);
        let collected = orchestrator.block_on(orchestrator.master.collect(&jid, Patience::Brief));
        if let Err(error) = collected.and_then(|_| crate::cut_off::conclude(&orchestrator.master, &jid)) {
            tracing::warn!("cannot collect job {jid}: {error}");
        }
        let Some(story) = Self::read(journal(context)?, &jid)? else {
            fail!("there is no job {jid} in the journal");
        };
        Ok(story)
    }

    fn absentees(&self) -> impl Iterator<Item = &String> {
        let returned: std::collections::HashSet<_> = self.returns.iter().map(|returned| &returned.host).collect();
        self.start.hosts.iter().filter(move |host| !returned.contains(host))
    }

    fn summary(&self) -> Map {
        let mut summary = map! {
            "Function" => &self.start.function,
            "Arguments" => self.start.arguments.clone(),
            "Target" => &self.start.target,
            "Target-type" => &self.start.target_type,
            "User" => &self.start.user,
            "StartTime" => self.started.strftime("%Y, %b %d %H:%M:%S%.6f").to_string(),
        };
        summary.extend(self.start.parent.iter().map(|parent| ("Parent".into(), parent.as_str().into())));
        summary
    }

    fn in_full(self) -> Map {
        let mut job = self.summary();
        let result = |HostReturn { host, value, failed, .. }| {
            (host, map! { "return" => value, "retcode" => i64::from(failed), "success" => !failed })
        };
        job.insert("Minions", self.start.hosts);
        job.insert("Result", self.returns.into_iter().map(result).collect::<Map>());
        job
    }
}

fn journal(context: &Context) -> Result<&dyn Journal> {
    Ok(&*Orchestrator::of(context)?.master.store().journal)
}

/// As a date and time, or as `StartTime` shows it.
fn moment(text: &str) -> Result<Timestamp> {
    let civil = text.parse().or_else(|_| jiff::civil::DateTime::strptime("%Y, %b %d %H:%M:%S%.f", text));
    let moment = civil.and_then(|civil| TimeZone::UTC.to_timestamp(civil));
    moment.map_err(|_| Error::new(format!("'{text}' is not a time such as 2026-01-31 12:00")))
}

fn list_jobs(context: &Context, search: Search) -> Result<Map> {
    let fits = |globs: &OneOrMany<String>, text: &str| {
        globs.0.is_empty()
            || globs.0.iter().flat_map(|globs| globs.split(',')).any(|glob| glob::matches(glob.trim(), text))
    };
    let earliest = search.start_time.as_deref().map_or(Ok(Timestamp::MIN), moment)?;
    let latest = search.end_time.as_deref().map_or(Ok(Timestamp::MAX), moment)?;
    let mut jobs = Map::new();
    for start in journal(context)?.starts()? {
        if let Some(story) = Story::of([start])
            && fits(&search.search_function, &story.start.function)
            && fits(&search.search_target, &story.start.target)
            && (earliest..=latest).contains(&story.started)
        {
            jobs.insert(story.start.jid.as_str(), story.summary());
        }
    }
    Ok(jobs)
}

fn lookup_jid(context: &Context, lookup: Lookup) -> Result<Map> {
    let story = Story::find(context, &lookup.jid)?;
    let missing: Map =
        story.absentees().filter(|_| lookup.missing).map(|host| (host, "Minion did not return")).collect();
    let returned = story.returns.into_iter().filter(|_| lookup.returned).map(|it| (Value::from(it.host), it.value));
    Ok(returned.chain(missing).collect())
}

fn list_job(context: &Context, OneJob { jid, .. }: OneJob) -> Result<Map> {
    Ok(map! { "jid" => &jid }.into_iter().chain(Story::find(context, &jid)?.in_full()).collect())
}

fn print_job(context: &Context, OneJob { jid, .. }: OneJob) -> Result<Map> {
    Ok(map! { &jid => Story::find(context, &jid)?.in_full() })
}

fn exit_success(context: &Context, OneJob { jid, .. }: OneJob) -> Result<Map> {
    let story = Story::find(context, &jid)?;
    let returned = story.returns.iter().map(|returned| (&returned.host, !returned.failed));
    Ok(returned.chain(story.absentees().map(|host| (host, false))).collect())
}

fn active(context: &Context, _: Active) -> Result<Map> {
    let (journal, mut jobs) = (journal(context)?, Map::new());
    for jid in journal.active()? {
        if let Some(story) = Story::read(journal, &jid)? {
            let mut job = story.summary();
            job.insert("Running", story.absentees().map(|host| map! { host => story.start.pid }).collect::<Value>());
            job.insert("Returned", story.returns.iter().map(|returned| &returned.host).collect::<Value>());
            jobs.insert(jid.as_str(), job);
        }
    }
    Ok(jobs)
}

fn cancel(context: &Context, Cancel { jid, graceful }: Cancel) -> Result<Map> {
    let (orchestrator, jid) = (Orchestrator::of(context)?, jid.parse::<Jid>().map_err(Error::new)?);
    let cancellation = if graceful { Cancellation::Stop } else { Cancellation::Kill };
    let status = match orchestrator.block_on(orchestrator.master.cancel(&jid, cancellation))? {
        true => "cancelled",
        false => "cancelled, but not yet ended; it will start nothing more",
    };
    Ok(map! { jid.as_str() => status })
}

//! `startup_states`: the states that a host gets once in each boot.

use brine_daemon::backlog::{BacklogJob, BacklogWork};
use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Args, Error, Fault, Result, fail};
use brine_master::{JobRequest, Origin};
use brine_roster::Host;
use brine_site::config::Config;
use brine_store::event::{HostReturn, JobStart};
use brine_value::{Map, Value, map};

use crate::daemon::Daemon;
use crate::events::{About, SaltEvent};
use crate::metrics::Counter;
use crate::presence::{Boot, only};
use crate::setup::Setup;

/// The key, and also the user and the cause that such a job has.
const KEY: &str = "startup_states";

/// Each key comes from the host's `minion_opts`, or else from `ssh_minion_opts`, or else from the config.
pub fn order(config: &Config, host: Option<&Host>) -> Result<Option<JobRequest>> {
    let values = config.settings.values();
    let layers = [
        host.and_then(|host| host.minion_opts.as_ref()),
        values.get("ssh_minion_opts").and_then(Value::as_map),
        Some(values),
    ];
    let get = |key: &str| layers.iter().flatten().find_map(|layer| layer.get(key)).filter(|value| value.is_truthy());
    let required = |key| get(key).cloned().ok_or_else(|| Error::new(format!("{key} is not set")));
    let (function, args) = match get(KEY).map(Value::to_string).as_deref() {
        None => return Ok(None),
        Some("highstate") => ("state.highstate", Args::default()),
        Some("sls") => ("state.sls", Args::positional([OneOrMany::<String>::from_argument(required("sls_list")?)?.0])),
        Some("top") => ("state.top", Args::positional([String::from_argument(required("top_file")?)?])),
        Some(other) => fail!("expected highstate, sls or top, found '{other}'"),
    };
    Ok(Some(JobRequest::Call { function: function.into(), args }))
}

/// A missing `sls_list` or `top_file` is no fault yet, since each host may have its own.
pub fn check(config: &Config) -> Result<(), Fault> {
    let stand_ins = map! { "sls_list" => "any", "top_file" => "any" };
    let host = Host { minion_opts: Some(stand_ins), ..Host::default() };
    let wanted = order(config, Some(&host)).map_err(|error| config.settings.fault(KEY, error))?;
    if wanted.is_some() && config.keys.presence_interval.is_some_and(|interval| interval.0.is_zero()) {
        return Err(config.settings.fault(KEY, "no boot would be noticed, since presence_interval is 0"));
    }
    Ok(())
}

/// An error means that the store did not take the job.
pub async fn submit(daemon: &Daemon, setup: &Setup, host: Host, boot: &Boot) -> Result<()> {
    match order(setup.master.config(), Some(&host)) {
        Ok(None) => {}
        Ok(Some(order)) => {
            let work = BacklogWork::Hosts {
                targeted: only(host),
                order,
                job_options: Box::default(),
                boot: Some(boot.id.clone()),
            };
            let origin = Origin { user: KEY.into(), causes: vec![KEY.into()], ..Origin::default() };
            brine_daemon::backlog::submit(
                &setup.master,
                BacklogJob { jid: None, key: Some(boot.key(KEY)), origin, work },
            )
            .await?;
        }
        Err(error) => {
            report_failure(daemon, &host.id, &error.to_string(), map! { "return" => error.to_string() }).await
        }
    }
    Ok(())
}

/// Takes the return of any job of the backlog.
pub async fn note_return(daemon: &Daemon, start: &JobStart, returned: HostReturn) {
    if start.causes != [KEY] {
        return;
    }
    if !returned.failed {
        return daemon.metrics.count_outcome(Counter::StartupStates, false);
    }
    let cause = format!("see `brine run jobs.lookup_jid {}`", start.jid);
    report_failure(daemon, &returned.host, &cause, map! { "jid" => start.jid.as_str(), "return" => returned.value })
        .await;
}

async fn report_failure(daemon: &Daemon, host: &str, cause: &str, mut data: Map) {
    daemon.metrics.count_outcome(Counter::StartupStates, true);
    tracing::error!("{host}: {KEY} failed: {cause}");
    data.insert("id", host);
    // A return may hold secrets, so this is not shown to all who may call the host.
    let event = SaltEvent::new(format!("salt/minion/{host}/{KEY}/failed"), data, About::Anything);
    if let Err(error) = event.announce(daemon).await {
        tracing::warn!("{error}");
    }
    daemon.reactor.hear(daemon, &event.into());
}

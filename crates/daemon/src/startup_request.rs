//! Reads what `startup_states` asks for on a host.

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Args, Error, Fault, Result, fail};
use brine_master::JobRequest;
use brine_roster::Host;
use brine_site::config::Config;
use brine_value::{Value, map};

/// The config's key is also the user and the cause of such a job.
pub const KEY: &str = "startup_states";

/// Each key comes from the host's `minion_opts`, or else from `ssh_minion_opts`, or else from the config.
pub fn read(config: &Config, host: Option<&Host>) -> Result<Option<JobRequest>> {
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
    let wanted = read(config, Some(&host)).map_err(|error| config.settings.fault(KEY, error))?;
    if wanted.is_some() && config.keys.presence_interval.is_some_and(|interval| interval.0.is_zero()) {
        return Err(config.settings.fault(KEY, "no boot would be noticed, since presence_interval is 0"));
    }
    Ok(())
}

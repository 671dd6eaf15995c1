//! `brine serve`: the daemon, in the foreground.

use brine_functions::{Fault, Place};
use brine_site::config::{Config, Settings};

use super::invocation::{Grammar, Invocation};
use super::{Failure, Status, flags, logging, runtime};

pub const GRAMMAR: Grammar = Grammar {
    name: "serve",
    salt_name: "salt-api",
    about: "Serves the HTTP API, and runs startup states and the reactor",
    words: "",
    groups: flags::SERVE,
    examples: &[("-c /etc/salt -l debug", "Serve as that config says, and log in detail")],
};

pub fn run(Invocation { overrides, words }: Invocation) -> Result<Status, Failure> {
    if let Some(word) = words.first() {
        return Err(Failure::Usage(format!("brine serve takes only options, not '{word}'")));
    }
    if overrides.flag("daemon") {
        return Err(Failure::Usage("--daemon is not supported: run it under systemd, with brine.service".into()));
    }
    let config = load(overrides.clone())?;
    let pid_file = config.keys.api_pidfile.clone().map(|path| path.0);
    if let Some(path) = &pid_file {
        let written = std::fs::write(path, format!("{}\n", std::process::id()));
        written.map_err(|cause| Fault::new(format!("cannot write {}: {cause}", path.display())))?;
    }
    let runtime = runtime()?;
    let served = runtime.block_on(brine_api::serve(crate::program::program(), config, move || load(overrides.clone())));
    runtime.shutdown_background();
    if let Some(path) = pid_file {
        let _ = std::fs::remove_file(path);
    }
    Ok(served.map(|()| Status::Success)?)
}

/// Opens the log file anew, so that a reload also serves logrotate.
fn load(overrides: Settings) -> Result<Config, Fault> {
    let mut config = Config::load(overrides)?;
    if !config.settings.flag("log_level") {
        config.settings.set("log_level", "info", Place::named("the daemon's default"));
    }
    logging::configure(&config, config.keys.api_logfile.as_ref())?;
    Ok(config)
}

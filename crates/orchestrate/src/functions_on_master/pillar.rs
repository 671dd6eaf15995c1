use std::time::Duration;

use brine_functions::arguments::Keywords;
use brine_functions::{Context, Error, Function, Result, arguments, functions};
use brine_roster::Host;
use brine_sls::pillar::Options;
use brine_value::Map;

use crate::orchestrator::Orchestrator;
use brine_master::{Interrupt, JobOptions, Target, TargetKind};

pub const FUNCTIONS: &[Function] = functions! {
    /// Compiles a host's pillar from the grains that it last reported, without reaching it.
    "pillar.show_pillar" => show_pillar, Reads;
};

arguments! {
    struct ShowPillar {
        /// The host's id.
        minion: String = "*".into(),
        saltenv: Option<String>,
        pillarenv: Option<String>,
        /// Grains to use in place of the host's.
        grains: Keywords,
    }
}

fn show_pillar(context: &Context, args: ShowPillar) -> Result<Map> {
    let orchestrator = Orchestrator::of(context)?;
    // As in Salt, any id will do: it need not be in the roster.
    let listed =
        orchestrator.resolve(Target::new(&args.minion, TargetKind::List)).ok().and_then(|mut found| found.hosts.pop());
    let grains = match &listed {
        Some(host) if args.grains.0.is_empty() => grains_of(orchestrator, host)?,
        Some(host) => orchestrator.master.grain_cache().recall(host, Duration::MAX).unwrap_or_default(),
        None => Map::new(),
    };
    let mut host = listed.unwrap_or_else(|| Host::new(&args.minion));
    host.grains.get_or_insert_default().extend(args.grains.0);
    let options = Options { saltenv: args.saltenv, pillarenv: args.pillarenv, ..Options::default() };
    let pillar = orchestrator.sources().view(&host, grains).pillar(options);
    pillar.map_err(|faults| Error::new(faults.to_string()))
}

/// Returns the grains that `host` last reported, and asks it if it never has: without them its pillar would be another.
fn grains_of(orchestrator: &Orchestrator, host: &Host) -> Result<Map> {
    let master = &orchestrator.master;
    if let Some(grains) = master.grain_cache().recall(host, Duration::MAX) {
        return Ok(grains);
    }
    let never = tokio::sync::watch::channel(Interrupt::None).1;
    let mut answers = orchestrator.block_on(master.ask_grains(vec![host.clone()], &JobOptions::default(), never))?;
    let grains = answers.pop().map_or_else(|| Err("it gave no answer".into()), |(_, grains)| grains);
    grains.map_err(|cause| Error::new(format!("cannot get the grains of {}: {cause}; give them as arguments", host.id)))
}

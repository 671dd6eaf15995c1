use std::time::Duration;

use brine_functions::arguments::Keywords;
use brine_functions::{Context, Error, Function, Result, arguments, functions};
use brine_roster::Host;
use brine_sls::pillar::Options;
use brine_value::Map;

use crate::orchestrator::Orchestrator;
use brine_master::{Target, TargetKind};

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
    let mut host = listed.unwrap_or_else(|| Host::new(&args.minion));
    host.grains.get_or_insert_default().extend(args.grains.0);
    let grains = orchestrator.master.grain_cache().recall(&host.id, Duration::MAX).unwrap_or_default();
    let options = Options { saltenv: args.saltenv, pillarenv: args.pillarenv, ..Options::default() };
    let pillar = orchestrator.sources().view(&host, grains).pillar(options);
    pillar.map_err(|faults| Error::new(faults.to_string()))
}

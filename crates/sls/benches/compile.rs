//! How compiling grows with the number of states: `cargo bench -p brine-sls`.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use brine_functions::files::MemoryFiles;
use brine_functions::{Args, Context};
use brine_modules::{LocalMachine, STATES};
use brine_sls::{Prepared, Request};

/// A loop of states, each tied to three others: by ID, by pattern and in reverse.
const SLS: &str = "
{% for n in range(pillar.count) %}
step-{{ n }}-:
  cmd.run:
    - name: echo {{ n }}
    - unless: test -e /tmp/{{ n }}
{% if n %}
    - require:
      - cmd: step-{{ n - 1 }}-
    - onchanges:
      - cmd: step-{{ n // 2 }}-*
{% endif %}
{% if n + 7 < pillar.count %}
    - watch_in:
      - cmd: echo {{ n + 7 }}
{% endif %}
{% endfor %}
";

fn main() -> Result<(), Box<dyn Error>> {
    let request = Request::parse("state.apply", Args::positional(["big"])).ok_or("state.apply is unknown")??;
    let mut context = Context::new("host", Arc::new(MemoryFiles::of([("big.sls", SLS)])), Arc::new(LocalMachine));
    for count in [1_000, 2_000, 5_000, 10_000] {
        context.pillar = brine_value::map! { "count" => count }.into();
        let start = Instant::now();
        let Prepared::Run(plan) = request.prepare(&context, &STATES)? else { return Err("there is no plan".into()) };
        let elapsed = start.elapsed();
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default().trim();
        println!("{:6} states  {elapsed:8.1?}  peak {peak}", plan.steps.len());
    }
    Ok(())
}

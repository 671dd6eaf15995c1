//! Compiling in order to find every fault, not to run: what one file lacks hides nothing about the others.

use std::collections::HashMap;

use brine_engine::{Library, Step};
use brine_functions::{Context, Fault, Faults, Place};

use crate::high::gather;
use crate::low::Low;
use crate::settings::Settings;
use crate::top::select_states;
use crate::tree::{Mention, Tree};

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// What the top file gives the host.
    Highstate,
    /// One SLS, with what it includes.
    Sls { saltenv: &'a str, sls: &'a str },
}

pub struct Survey {
    /// The faults met in reading the files. Each may have kept some states out of the run.
    pub reading: Vec<Fault>,
    /// The faults of what was read, taken as if it were the whole run.
    pub compiling: Vec<Fault>,
    pub states: Vec<Declared>,
}

/// A step, and where its parts were written.
pub struct Declared {
    pub step: Step,
    pub place: Place,
    pub warnings: Vec<Fault>,
    pub(crate) argument_places: HashMap<String, Place>,
}

impl Declared {
    pub fn place_of(&self, argument: &str) -> &Place {
        self.argument_places.get(argument).unwrap_or(&self.place)
    }
}

/// Fails only for a setting with which nothing can be compiled.
pub fn survey(context: &Context, library: &Library, scope: Scope<'_>) -> Result<Survey, Fault> {
    let settings = Settings::read(&context.opts)?;
    let tree = Tree::of_states(context);
    let (mut reading, mut compiling) = (Faults::default(), Faults::default());
    let mentions = match scope {
        Scope::Highstate => select_states(&tree, context, &settings, &mut reading).into_values().flatten().collect(),
        Scope::Sls { saltenv, sls } => {
            vec![Mention { saltenv: saltenv.into(), sls: sls.into(), place: Place::named(sls) }]
        }
    };
    let mut high = gather(&tree, &mentions, &settings, &mut reading);
    // An SLS that is taken alone may exclude what only the others have.
    let idle = if let Scope::Highstate = scope { high.review_exclusions(&tree, &mut compiling) } else { Vec::new() };
    high.has_gaps = false;
    high.settle(&settings, &mut compiling);
    let mut states =
        Low::compile(&high, &settings, library, &mut compiling).into_declared(context, library, &mut compiling);
    if let Some(first) = states.first_mut() {
        first.warnings.extend(idle);
    }
    Ok(Survey { reading: reading.0, compiling: compiling.0, states })
}

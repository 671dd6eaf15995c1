//! Assembles what the lower crates are handed: the thin, and the catalogue of names.

use std::sync::{Arc, LazyLock};

use brine_engine::Library;
use brine_functions::SHARED;
use brine_functions::catalogue::{Catalogue, Entry, SYS, sorted};
use brine_master::{JOB_FUNCTIONS, Program};
use brine_orchestrate::{MASTER_FUNCTIONS, STEPS};
use brine_thin::Archive;
use brine_thin_archive::{PACKED, RUNNER_SIZE, SHA256};

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let plain = SHARED.all().chain(brine_modules::FUNCTIONS.all()).chain(SYS.all()).map(Entry::from);
    let on_states = brine_sls::FUNCTIONS.iter().map(|it| Entry { name: it.name, doc: it.doc, params: it.params });
    Catalogue {
        functions: sorted(plain.chain(on_states).chain(JOB_FUNCTIONS)),
        states: sorted(entries_of(&brine_modules::STATES).chain(entries_of(&STEPS))),
        master_functions: sorted(MASTER_FUNCTIONS.all().map(Entry::from)),
    }
});

pub fn entries_of(library: &Library) -> impl Iterator<Item = Entry> + use<> {
    library.all().map(|state| Entry { name: state.name, doc: state.doc, params: state.params })
}

pub fn program() -> Program {
    Program { archive: Arc::new(Archive::new(PACKED, SHA256, RUNNER_SIZE)), catalogue: &CATALOGUE }
}

//! Carries out `exclude`, and points out an entry that names nothing: what it was to hold back would run.

use std::collections::BTreeSet;

use brine_functions::{Fault, FaultKind, Faults, Place};
use brine_value::suggest::{did_you_mean, slip, slip_of_id};
use brine_value::{Value, glob};

use super::{Block, High};
use crate::tree::Tree;

pub struct Exclusion {
    /// This is an SLS pattern, `sls: pattern` or `id: name`.
    pub entry: Value,
    pub place: Place,
}

impl Exclusion {
    fn sls(&self) -> Option<&str> {
        self.entry.get("sls").unwrap_or(&self.entry).as_str()
    }

    fn id(&self) -> Option<&str> {
        self.entry.get("id")?.as_str()
    }

    fn covers_sls_of(&self, block: &Block) -> bool {
        self.sls().zip(block.sls.as_ref()).is_some_and(|(pattern, sls)| glob::matches(pattern, sls))
    }

    fn covers(&self, id: &str, block: &Block) -> bool {
        self.id() == Some(id) || self.covers_sls_of(block)
    }

    fn fault(&self, problem: String) -> Fault {
        self.place.fault(format!("exclude: {problem}")).of_kind(FaultKind::Argument)
    }
}

pub(super) fn excludes_sls(exclusions: &[Exclusion], block: &Block) -> bool {
    exclusions.iter().any(|exclusion| exclusion.covers_sls_of(block))
}

impl High {
    pub(super) fn apply_exclusions(&mut self) {
        let exclusions = std::mem::take(&mut self.exclusions);
        self.blocks.retain(|id, block| !exclusions.iter().any(|exclusion| exclusion.covers(id, block)));
    }

    /// An entry that is one slip from a part of this run is a fault. Returns a warning for each other idle one.
    pub fn review_exclusions(&self, tree: &Tree, faults: &mut Faults) -> Vec<Fault> {
        let is_idle = |exclusion: &&Exclusion| !self.blocks.iter().any(|(id, block)| exclusion.covers(id, block));
        let idle = self.exclusions.iter().filter(|_| !self.has_gaps).filter(is_idle);
        idle.filter_map(|exclusion| faults.note(self.explain(exclusion, tree)).flatten()).collect()
    }

    fn explain(&self, exclusion: &Exclusion, tree: &Tree) -> Result<Option<Fault>, Fault> {
        let ids = || self.blocks.keys().map(String::as_str);
        let files: BTreeSet<_> = self.blocks.values().filter_map(|block| block.sls.as_deref()).collect();
        let (problem, meant) = if let Some(id) = exclusion.id() {
            (format!("no state of this run has the ID '{id}'"), slip_of_id(id, ids()).map(str::to_owned))
        } else if let Some(pattern) = exclusion.sls() {
            // An SLS that only other hosts get is no mistake.
            let mut names = tree.environments().into_iter().flat_map(|saltenv| tree.names(&saltenv)).flatten();
            if names.any(|name| glob::matches(pattern, &name)) {
                return Ok(None);
            }
            let dotted = pattern.trim_end_matches(".sls").trim_end_matches("/init").replace('/', ".");
            let as_file = files.get(dotted.as_str()).copied().or_else(|| slip_of_id(pattern, files.iter().copied()));
            let as_id = self.blocks.contains_key(pattern).then(|| format!("{{id: {pattern}}}"));
            (format!("the tree has no SLS '{pattern}'"), as_file.map(str::to_owned).or(as_id))
        } else {
            let mut keys = exclusion.entry.as_map().into_iter().flat_map(|map| map.keys()).filter_map(Value::as_str);
            let meant = keys.find_map(|key| slip(key, ["id", "sls"]).or((key == "ids").then_some("id")));
            (format!("{} is neither 'sls: NAME' nor 'id: NAME'", exclusion.entry), meant.map(str::to_owned))
        };
        if let Some(meant) = meant {
            return Err(exclusion.fault(format!("{problem}; did you mean '{meant}'?")));
        }
        let typed = exclusion.id().or(exclusion.sls()).unwrap_or_default();
        let hint = did_you_mean(typed, ids().chain(files));
        Ok(Some(exclusion.fault(format!("{problem}, so it holds nothing back{hint}"))))
    }
}

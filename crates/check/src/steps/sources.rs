//! Whether the `salt://` addresses of a state lead anywhere.

use brine_functions::{FaultKind, Files, TreePath};
use brine_value::suggest::did_you_mean;

use super::{Inspector, texts_in};

/// The arguments in which each `salt://` address has to be a file. Under `source`, one of them has to.
const FILE_ARGUMENTS: [&str; 6] = ["sources", "source_hash", "key_url", "requirements", "identity", "keyfile"];
/// The states whose name is their source, unless they are given another.
const NAMED_BY_SOURCE: [&str; 4] = ["cmd.script", "cmd.wait_script", "cron.file", "debconf.set_file"];
/// A suggestion costs a pass over the folder, for each source that is missing.
const MAX_CANDIDATES: usize = 500;

impl Inspector<'_> {
    /// The files of the tree that the state would take its content from.
    pub fn sources(&mut self) -> Vec<TreePath> {
        let name =
            self.declared.step.name.split_whitespace().next().filter(|_| NAMED_BY_SOURCE.contains(&self.state.name));
        let mut found = match (self.argument("source"), name) {
            (Some(source), _) => self.first_of("source", &texts_in(source)),
            (None, Some(name)) => self.first_of("name", &[name]),
            (None, None) => Vec::new(),
        };
        // A hash has no effect on a file of the tree.
        for key in
            FILE_ARGUMENTS.into_iter().filter(|&key| key != "source_hash" || found.is_empty()).collect::<Vec<_>>()
        {
            for address in self.argument(key).map(texts_in).unwrap_or_default() {
                let parts =
                    if key == "requirements" { address.split(',').map(str::trim).collect() } else { vec![address] };
                let files: Vec<_> = parts.into_iter().flat_map(|part| self.first_of(key, &[part])).collect();
                found.extend(files.into_iter().filter(|_| key == "sources"));
            }
        }
        found
    }

    /// The first of `addresses` that exists. An address outside the tree is taken to.
    fn first_of(&mut self, key: &str, addresses: &[&str]) -> Vec<TreePath> {
        let mut missing = Vec::new();
        for address in addresses {
            let Some(place) = TreePath::from_url(address, &self.context.saltenv) else { return Vec::new() };
            match place.and_then(|place| Ok((self.files_at(&place)?, place))) {
                Ok((Some(files), _)) => {
                    self.tree.mark_used(files.iter().filter(|file| file.path().ends_with(".sls")).cloned());
                    return files;
                }
                Ok((None, place)) => missing.push(place),
                Err(error) => {
                    self.remarks.faults.push(self.fault(key, FaultKind::MissingFile, error));
                    return Vec::new();
                }
            }
        }
        let problem = match &missing[..] {
            [] => return Vec::new(),
            [only] => format!("{only} is not {} in the tree{}", self.noun(), self.suggest(only)),
            all => format!(
                "none of these is in the tree: {}",
                all.iter().map(TreePath::to_string).collect::<Vec<_>>().join(", ")
            ),
        };
        let fault = self.fault(key, FaultKind::MissingFile, problem);
        let arguments = &self.declared.step.arguments;
        let may_be_skipped = ["onlyif", "unless", "creates"].iter().any(|guard| arguments.contains_key(*guard))
            || ["replace", "create"].iter().any(|flag| arguments.get(*flag) == Some(&false.into()));
        if may_be_skipped { &mut self.remarks.warnings } else { &mut self.remarks.faults }.push(fault);
        Vec::new()
    }

    pub fn takes_folder(&self) -> bool {
        self.state.name == "file.recurse"
    }

    fn noun(&self) -> &'static str {
        if self.takes_folder() { "a folder" } else { "a file" }
    }

    fn files_at(&self, place: &TreePath) -> brine_functions::Result<Option<Vec<TreePath>>> {
        if !self.takes_folder() {
            return Ok(self.tree.has(place)?.then(|| vec![place.clone()]));
        }
        let listing = self.tree.list(place)?;
        let is_listed_above =
            || Ok(self.tree.list(&TreePath::new(place.saltenv(), place.folder())?)?.folders.contains(place.path()));
        let exists: brine_functions::Result<bool> = if listing.files.is_empty() { is_listed_above() } else { Ok(true) };
        exists?.then(|| listing.files.iter().map(|path| TreePath::new(place.saltenv(), path)).collect()).transpose()
    }

    fn suggest(&self, missing: &TreePath) -> String {
        let beside = TreePath::new(missing.saltenv(), missing.folder()).and_then(|folder| self.tree.list(&folder));
        let beside = beside.unwrap_or_default();
        let paths = if self.takes_folder() { &beside.folders } else { &beside.files };
        if paths.len() > MAX_CANDIDATES {
            return String::new();
        }
        let name_in_folder = |path| Some(str::trim_start_matches(str::strip_prefix(path, missing.folder())?, '/'));
        did_you_mean(
            name_in_folder(missing.path()).unwrap_or_default(),
            paths.iter().filter_map(|path| name_in_folder(path)),
        )
    }
}

//! Keeps the store's URL, which may hold a password, out of faults.

use std::sync::Arc;

use brine_functions::Source;

/// A config file as a fault may quote it.
pub(super) fn without_url(source: &Source) -> Arc<Source> {
    let cut = |line: &str| {
        let end_of = |mark: &str| Some(line.find(mark)? + mark.len());
        let end = ["store: ", "postgres://", "postgresql://"].into_iter().filter_map(end_of).min();
        end.map_or_else(|| format!("{line}\n"), |end| format!("{}...\n", &line[..end]))
    };
    Source { name: source.name.clone(), text: source.text.lines().map(cut).collect() }.into()
}

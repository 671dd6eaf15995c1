mod group;
mod held;
mod installed;
mod latest;
mod removed;

use brine_engine::{Report, State, states};

use crate::packages::Transaction;

pub const STATES: &[State] = states! {
    /// Installs packages, from repositories or from files, in the versions asked for.
    "pkg.installed" => installed::check, react: installed::check;
    /// Installs packages, and upgrades them whenever there is a newer version.
    "pkg.latest" => latest::latest, react: latest::latest;
    /// Upgrades every installed package, or those in `pkgs`.
    "pkg.uptodate" => latest::uptodate;
    /// Removes packages, but not their configuration.
    "pkg.removed" => removed::removed, react: removed::removed;
    /// Removes packages with their configuration.
    "pkg.purged" => removed::purged, react: removed::purged;
    /// Keeps the package manager from changing packages.
    "pkg.held" => held::held;
    /// Lifts holds.
    "pkg.unheld" => held::unheld;
    /// Installs the mandatory and default packages of a dnf or yum group.
    "pkg.group_installed" => group::check;
};

/// A package manager's own word is not enough: `unmet` holds the packages that are still not as they should be.
fn conclude(done: Transaction, unmet: &[&str], failure: &str, success: String) -> Report {
    let report = match done.fault {
        Some(fault) => Report::failed(fault.to_string()),
        None if unmet.is_empty() => Report::succeeded(success),
        None => Report::failed(format!("The following packages failed to {failure}: {}", unmet.join(", "))),
    };
    report.with_changes(done.changes)
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

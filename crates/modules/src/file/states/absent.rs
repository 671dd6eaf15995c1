//! `file.absent`, and the two states that only look: `file.exists` and `file.missing`.

use brine_engine::{ApplyContext, CheckResult, Intent, Report, StateContext};
use brine_functions::arguments::IgnoredKeywords;
use brine_functions::{Result, arguments, fail};
use brine_system::fs;
use brine_value::{Map, map};

use crate::handles::Writes;
use crate::registry::register_states;
use crate::shared::arguments::{AbsolutePath, UserPath};

register_states! {
    /// Removes a file, a link, or a folder with all that is in it.
    "file.absent" => absent;
    /// Fails unless a path exists.
    "file.exists" => exists;
    /// Fails if a path exists.
    "file.missing" => missing;
}

arguments! {
    pub struct Absent {
        /// What to remove.
        name: AbsolutePath,
        _others: IgnoredKeywords,
    }

    pub struct Look {
        /// The path. A link counts only if its target exists.
        name: UserPath,
        _others: IgnoredKeywords,
    }
}

fn absent(_: &StateContext<'_>, Absent { name, .. }: Absent) -> Result<CheckResult> {
    let Some(found) = fs::lstat(&name)? else {
        return Ok(CheckResult::unchanged(format!("File {name} is not present")));
    };
    if found.is_dir() {
        fs::refuse_root(&name)?;
    }
    Ok(CheckResult::needs_change(Removal { name, is_folder: found.is_dir() }))
}

fn exists(_: &StateContext<'_>, Look { name, .. }: Look) -> Result<CheckResult> {
    match fs::stat(&name)? {
        Some(_) => Ok(CheckResult::unchanged(format!("Path {} exists", name.display()))),
        None => fail!("Specified path {} does not exist", name.display()),
    }
}

fn missing(_: &StateContext<'_>, Look { name, .. }: Look) -> Result<CheckResult> {
    match fs::stat(&name)? {
        Some(_) => fail!("Specified path {} exists", name.display()),
        None => Ok(CheckResult::unchanged(format!("Path {} is missing", name.display()))),
    }
}

struct Removal {
    name: AbsolutePath,
    is_folder: bool,
}

impl Removal {
    fn changes(&self) -> Map {
        map! { "removed" => self.name.to_string() }
    }
}

impl Intent for Removal {
    fn preview(&self) -> Report {
        let kind = if self.is_folder { "Directory" } else { "File" };
        Report::would_change(format!("{kind} {} is set for removal", self.name)).with_changes(self.changes())
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        turn.writer().remove(&self.name)?;
        let kind = if self.is_folder { "directory" } else { "file" };
        Ok(Report::succeeded(format!("Removed {kind} {}", self.name)).with_changes(self.changes()))
    }
}

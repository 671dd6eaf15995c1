//! One file for each state. Those that set a file's whole content share `install`; those that edit it share `edit`.

mod absent;
mod accumulated;
mod append;
mod backup;
mod blockreplace;
mod clean;
mod comment;
mod content;
mod copy;
mod directory;
mod edit;
mod install;
mod keyvalue;
mod line;
mod managed;
mod patch;
mod recurse;
mod rename;
mod replace;
mod serialize;
mod symlink;
#[cfg(test)]
mod tests;
mod tidied;
mod touch;
mod vetting;

use std::path::Path;

use brine_engine::{State, states};
use brine_functions::{Result, fail};

use crate::fs::{self, Permissions};

pub const STATES: &[State] = states! {
    /// Removes a file, a link, or a folder with all that is in it.
    "file.absent" => absent::absent;
    /// Gathers text for the template of a later `file.managed`, or the block of a later `file.blockreplace`.
    "file.accumulated" => accumulated::check;
    /// Adds text to the end of a file that does not have it.
    "file.append" => append::append;
    /// Owns the lines between two markers.
    "file.blockreplace" => blockreplace::check;
    /// Comments out the lines that match a pattern.
    "file.comment" => comment::comment;
    /// Copies a file or a folder on the host, unless the copy exists.
    "file.copy" => copy::check;
    /// Makes a folder, sets its owner and mode, and can do so for its content or remove what no state manages.
    "file.directory" => directory::check;
    /// Fails unless a path exists.
    "file.exists" => absent::exists;
    /// Sets values in a file of keys and values.
    "file.keyvalue" => keyvalue::check;
    /// Inserts, replaces or deletes one line.
    "file.line" => line::check;
    /// Sets a file's content, owner and mode.
    "file.managed" => managed::check;
    /// Fails if a path exists.
    "file.missing" => absent::missing;
    /// Applies a patch, unless it has been applied. It needs the `patch` program.
    "file.patch" => patch::check;
    /// Adds text to the start of a file that does not have it.
    "file.prepend" => append::prepend;
    /// Copies a folder from the tree.
    "file.recurse" => recurse::check;
    /// Moves a file or a folder, if it is still there.
    "file.rename" => rename::check;
    /// Replaces what a regular expression matches.
    "file.replace" => replace::check;
    /// Writes data as JSON or YAML.
    "file.serialize" => serialize::check;
    /// Makes a symbolic link.
    "file.symlink" => symlink::check;
    /// Removes a folder's old or large files.
    "file.tidied" => tidied::check;
    /// Creates an empty file, or sets a file's times.
    "file.touch" => touch::check;
    /// Uncomments the lines that match a pattern.
    "file.uncomment" => comment::uncomment;
};

/// Sees to the folder that `path` goes in. This is for `apply`: in test mode, an earlier state may be going to make it.
fn prepare_parent(path: &Path, makedirs: bool, permissions: Permissions) -> Result<()> {
    let folder = fs::parent(path);
    if !makedirs && !folder.is_dir() {
        fail!("Parent directory not present: {}; makedirs would create it", folder.display());
    }
    fs::make_folders(folder, permissions)
}

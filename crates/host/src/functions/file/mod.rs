mod change;
mod find;
mod read;
#[cfg(test)]
mod tests;
mod text;

use brine_functions::{Context, Function, arguments, functions};

use self::read::Status;
use crate::access::Principal;
use crate::accounts::{Account, Group, User};
use crate::arguments::UserPath;
use crate::fs::Mode;
use crate::pattern;

pub const FUNCTIONS: &[Function] = functions! {
    /// Whether a path is a regular file, or a link to one.
    "file.file_exists" => |_: &Context, at: At| Ok(at.path.is_file()), Bare;
    /// Whether a path is a folder, or a link to one.
    "file.directory_exists" => |_: &Context, at: At| Ok(at.path.is_dir()), Bare;
    /// Whether a path is a symbolic link.
    "file.is_link" => |_: &Context, at: At| Ok(at.path.is_symlink()), Bare;
    /// Whether any path matches a glob.
    "file.path_exists_glob" => |_: &Context, at: At| Ok(!pattern::expand(&at.path).is_empty()), Bare;
    /// Whether a path exists (`f`), or can be read (`r`), written (`w`) or run (`x`).
    "file.access" => read::access, Bare;
    /// A file's content.
    "file.read" => read::content, Bare;
    /// The names in a folder, after `.` and `..`.
    "file.readdir" => read::readdir, Bare;
    /// What a link points to.
    "file.readlink" => read::readlink, Bare;
    /// A path's type, owner, mode, size and times.
    "file.stats" => read::stats, Bare;
    /// A path's mode, such as `0644`.
    "file.get_mode" => |_: &Context, of: Status| Ok(Mode::of(&of.metadata()?)), Bare;
    /// The name of a path's owner.
    "file.get_user" => |_: &Context, of: Status| Ok(User::name_of(of.owners()?.0)), Bare;
    /// The name of a path's group.
    "file.get_group" => |_: &Context, of: Status| Ok(Group::name_of(of.owners()?.1)), Bare;
    /// The number of a path's owner.
    "file.get_uid" => |_: &Context, of: Status| Ok(of.owners()?.0), Bare;
    /// The number of a path's group.
    "file.get_gid" => |_: &Context, of: Status| Ok(of.owners()?.1), Bare;
    /// A user's number, or an empty string.
    "file.user_to_uid" => |_: &Context, of: OfUser| Ok(read::id_or_empty(&of.user)), Bare;
    /// A group's number, or an empty string.
    "file.group_to_gid" => |_: &Context, of: OfGroup| Ok(read::id_or_empty(&of.group)), Bare;
    /// A file's checksum.
    "file.get_hash" => read::hash, Bare;
    /// The same as `file.get_hash`.
    "file.get_sum" => read::hash, Bare;
    /// Whether a file has a checksum.
    "file.check_hash" => read::check_hash, Bare;
    /// The paths below a folder that pass some tests, sorted.
    "file.find" => find::find, Bare;
    /// Whether a regular expression matches in a file.
    "file.search" => text::search, Bare;
    /// Whether a file holds some text.
    "file.contains" => text::contains, Bare;
    /// Whether a regular expression matches in one of a file's lines.
    "file.contains_regex" => text::contains_regex, Bare;
    /// Replaces what a regular expression matches in a file, and returns the diff.
    "file.replace" => text::replace, Changes;
    /// Adds lines to the end of a file.
    "file.append" => text::append, Changes;
    /// Adds lines to the start of a file.
    "file.prepend" => text::prepend, Changes;
    /// Makes some lines the whole of a file.
    "file.write" => text::write, Changes;
    /// Creates an empty file, or sets a file's times.
    "file.touch" => change::touch, Changes;
    /// Makes a folder, and those above it.
    "file.mkdir" => change::mkdir, Changes;
    /// Makes the folders above a path; the path too, if it ends in a slash.
    "file.makedirs" => change::makedirs, Changes;
    /// Makes a symbolic link.
    "file.symlink" => change::symlink, Changes;
    /// Copies a file or a folder, with its owner and mode.
    "file.copy" => change::copy, Changes;
    /// Gives a file or a folder another path.
    "file.rename" => change::rename, Changes;
    /// Like `file.rename`, but into the destination if that is a folder.
    "file.move" => change::move_to, Changes;
    /// Removes a file, a link, or a folder with all that is in it. Returns whether there was one.
    "file.remove" => change::remove, Changes;
    /// Sets a path's mode, and returns it.
    "file.set_mode" => change::set_mode, Changes;
    /// Sets a path's owner and group.
    "file.chown" => change::chown, Changes;
};

arguments! {
    pub struct At {
        /// The path.
        path: UserPath,
    }

    struct OfUser {
        /// The user's name.
        user: Principal<User>,
    }

    struct OfGroup {
        /// The group's name.
        group: Principal<Group>,
    }
}

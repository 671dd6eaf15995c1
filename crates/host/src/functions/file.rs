use brine_functions::{Context, Function, arguments, functions};

use crate::arguments::UserPath;

pub const FUNCTIONS: &[Function] = functions! {
    /// Whether a path is a regular file, or a link to one.
    "file.file_exists" => |_: &Context, at: At| Ok(at.path.is_file()), Bare;
    /// Whether a path is a folder, or a link to one.
    "file.directory_exists" => |_: &Context, at: At| Ok(at.path.is_dir()), Bare;
};

arguments! {
    struct At {
        /// The path.
        path: UserPath,
    }
}

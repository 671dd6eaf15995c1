mod fstab;
mod mounted;
mod swap;
mod unmounted;

use crate::mount::fstab::{Edit, PATH};
use crate::shared::arguments::AbsolutePath;

fn default_config() -> AbsolutePath {
    AbsolutePath::new(PATH.into())
}

/// The value of `persist` among the changes.
fn persist_word(edit: Edit) -> &'static str {
    match edit {
        Edit::Added => "new",
        Edit::Updated => "update",
    }
}

//! The files under `file_roots` or `pillar_roots`. The first root that has a path provides it.

mod layout;
mod tree;

use std::io;
use std::path::Path;

use brine_functions::Error;

pub use self::layout::Layout;
pub use self::tree::Tree;

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::during(format_args!("cannot read {}", path.display()), cause)
}

//! The `file` functions that only look at a path's text, as Python's `os.path` does.

use brine_value::Value;

use crate::arguments::{FromArgument, Rest};
use crate::{Context, Function, Result, arguments, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// A path without its last part.
    "file.dirname" => |_: &Context, of: OfPath| Ok(split(&of.path).0.to_owned()), Bare;
    /// A path's last part.
    "file.basename" => |_: &Context, of: OfPath| Ok(split(&of.path).1.to_owned()), Bare;
    /// Some parts as one path. An absolute part drops those before it.
    "file.join" => join, Bare;
    /// A path without repeated slashes, `.` and `..`.
    "file.normpath" => |_: &Context, of: OfPath| Ok(normalize(&of.path)), Bare;
};

arguments! {
    struct OfPath {
        /// The path.
        path: String,
    }

    struct Parts {
        /// The parts.
        parts: Rest,
    }
}

fn split(path: &str) -> (&str, &str) {
    let (head, tail) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head), tail)
}

fn join(_: &Context, Parts { parts }: Parts) -> Result<String> {
    let joined = Vec::<String>::from_argument(Value::List(parts.0))?.into_iter().collect::<std::path::PathBuf>();
    Ok(joined.display().to_string())
}

fn normalize(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        let is_undone = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || root == "/");
        if !is_undone {
            parts.push(part);
        }
    }
    Some(root.to_owned() + &parts.join("/")).filter(|normal| !normal.is_empty()).unwrap_or_else(|| ".".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_come_apart_as_in_python() {
        assert_eq!(
            ["/a/b", "/a/b/", "/a", "a", "a//b"].map(split),
            [("/a", "b"), ("/a/b", ""), ("/", "a"), ("", "a"), ("a", "b")]
        );
        assert_eq!(["/../a/./b/../c/", "a/../..", ""].map(normalize), ["/a/c", "..", "."]);
    }
}

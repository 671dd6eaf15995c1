//! Kinds of argument that several modules take.

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Result, fail};
use brine_system::accounts::{Account, User};
use brine_system::fs::Flags;
use brine_value::Value;

/// A list, a single item, or a string of items between commas.
#[derive(Clone, Debug, Default)]
pub struct CommaList<T>(pub Vec<T>);

impl<T: FromArgument> FromArgument for CommaList<T> {
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        let items = match value {
            Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            other => other,
        };
        Ok(Self(OneOrMany::from_argument(items)?.0))
    }
}

/// A path, with `~` or `~user` at its start expanded.
#[derive(Clone, Debug)]
pub struct UserPath(pub PathBuf);

impl FromArgument for UserPath {
    fn from_argument(value: Value) -> Result<Self> {
        let text = String::from_argument(value)?;
        Ok(Self(expand_home(&text)?.unwrap_or(text).into()))
    }
}

fn expand_home(path: &str) -> Result<Option<String>> {
    let Some(path) = path.strip_prefix('~') else { return Ok(None) };
    let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let home = match name {
        "" => std::env::var_os("HOME").map(PathBuf::from).or_else(|| Some(User::current()?.home)),
        name => User::named(name)?.map(|user| user.home),
    };
    Ok(home.map(|home| format!("{}{rest}", home.display())))
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// A [`UserPath`] that has to be absolute. It prints as it was given, but a slash at its end is not part of the path,
/// so that it names a link and not its target.
#[derive(Clone, Debug)]
pub struct AbsolutePath {
    path: PathBuf,
    given: PathBuf,
}

impl AbsolutePath {
    /// Something at `relative` below this folder.
    pub fn child(&self, relative: &str) -> Self {
        Self::new(self.path.join(relative))
    }

    pub fn new(given: PathBuf) -> Self {
        Self { path: given.components().collect(), given }
    }
}

impl FromArgument for AbsolutePath {
    fn from_argument(value: Value) -> Result<Self> {
        let path = UserPath::from_argument(value)?;
        if !path.is_absolute() {
            fail!("'{}' is not an absolute path", path.display());
        }
        Ok(Self::new(path.0))
    }
}

impl Deref for AbsolutePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for AbsolutePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.given.display().fmt(out)
    }
}

/// The suffix for a copy of a file's old content, or false for no copy.
#[derive(Clone, Debug)]
pub struct BackupSuffix(pub Option<String>);

impl Default for BackupSuffix {
    fn default() -> Self {
        Self(Some(".bak".into()))
    }
}

impl FromArgument for BackupSuffix {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Bool(true) => Ok(Self::default()),
            suffix => Ok(Self(suffix.is_truthy().then(|| String::from_argument(suffix)).transpose()?)),
        }
    }
}

/// A path as a key or a value in a result.
pub fn shown(path: &Path) -> String {
    path.display().to_string()
}

/// A flag for which Salt reads text too: `'true'` in any case and numbers above zero are on, and all other text is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromArgument for Switch {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        Ok(Self(match value.as_str() {
            Some(text) => text.trim().parse().map_or(text.eq_ignore_ascii_case("true"), |number: f64| number > 0.0),
            None => value.is_truthy(),
        }))
    }
}

/// A file's attributes, as the letters of `chattr`.
#[derive(Clone, Copy, Debug)]
pub struct Attributes(pub Flags);

impl FromArgument for Attributes {
    fn from_argument(value: Value) -> Result<Self> {
        Flags::parse(&String::from_argument(value)?).map(Self)
    }
}

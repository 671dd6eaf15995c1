//! Helps to pass arguments, secrets and SQL to the programs behind the application states.

use std::fmt;
use std::io::Write;
use std::ops::Deref;

use brine_functions::arguments::FromArgument;
use brine_functions::{Args, Context, Error, Result, fail};
use brine_system::accounts::{Account, User};
use brine_system::fs::Permissions;
use brine_value::Value;
use tempfile::{NamedTempFile, TempPath};

/// Text that a program cannot take for an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand(String);

impl Operand {
    pub fn fixed(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl FromArgument for Operand {
    fn from_argument(value: Value) -> Result<Self> {
        match String::from_argument(value)? {
            text if text.is_empty() => fail!("it is empty"),
            text if text.starts_with('-') => fail!("'{text}' would be taken for an option"),
            text => Ok(Self(text)),
        }
    }
}

impl Deref for Operand {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// The user to run a program as: the one named, or else the state's `runas`.
pub fn acting_user(context: &Context, name: Option<&str>) -> Result<Option<User>> {
    name.or(context.runas.as_deref()).filter(|name| !name.is_empty()).map(User::require).transpose()
}

/// A file that only `reader` can read. It goes when the value is dropped.
pub fn private_file(content: &[u8], reader: Option<&User>) -> Result<TempPath> {
    let write = || {
        let mut file = NamedTempFile::new()?;
        file.write_all(content)?;
        Permissions { uid: reader.map(|user| user.uid), ..Permissions::default() }.apply_to_open(file.as_file())?;
        Ok(file.into_temp_path())
    };
    write().map_err(|cause: std::io::Error| Error::during("cannot write a temporary file", cause))
}

/// `given`, or else what the options, grains or pillar say under `key`.
pub fn given_or_configured(context: &Context, given: Option<&str>, key: &str) -> Result<Option<String>> {
    if let Some(given) = given {
        return Ok(Some(given.to_owned()));
    }
    let configured = context.call("config.option", Args::positional([key]))?.value;
    (!brine_functions::arguments::is_unset(&configured)).then(|| String::from_argument(configured)).transpose()
}

/// `text` between two `mark`s, with each one inside it doubled, as SQL has it.
pub fn quoted(mark: &str, text: &str) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &mark.repeat(2)))
}

/// Clients end a line at a NUL, which would leave a quotation open.
pub fn refuse_nul(sql: &str) -> Result<()> {
    if sql.contains('\0') {
        fail!("a name or value for the database contains a NUL character");
    }
    Ok(())
}

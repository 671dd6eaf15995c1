/// Declares the arguments of a state that clones `name` into `target`.
macro_rules! clone_arguments {
    (struct $name:ident { $($fields:tt)* }) => {
        brine_functions::arguments! {
            pub struct $name {
                /// The repository's address.
                name: crate::shared::programs::Operand,
                /// The folder for the clone.
                target: crate::shared::arguments::AbsolutePath,
                $($fields)*
                /// Who runs git.
                user: Option<String>,
                /// SSH keys without a passphrase: paths on the host, or `salt://` addresses.
                identity: brine_functions::arguments::OneOrMany<crate::shared::arguments::UserPath>,
                /// The login for an `https://` address.
                https_user: Option<String>,
                /// Its password.
                https_pass: Option<String>,
                /// Only Windows needs the user's password.
                _password: brine_functions::arguments::Ignored,
                _output_encoding: brine_functions::arguments::Unsupported,
            }
        }

        impl $name {
            fn repository(&self, context: &brine_functions::Context) -> Result<Repository> {
                let access = crate::git::Access::new(context, self.user.as_deref())?
                    .with_keys(context, &self.identity.0)?
                    .with_login(&self.name, self.https_user.as_deref(), self.https_pass.as_deref())?;
                Ok(Repository::new(&self.target, access))
            }
        }
    };
}

mod cloned;
mod config;
mod detached;
mod latest;
mod present;

use std::path::Path;

use brine_engine::Report;
use brine_functions::{Result, fail};
use brine_system::Writer;
use brine_system::fs::{self, OrCannot};
use brine_value::Map;

/// Whether `target` is a folder that has to be emptied for a new repository, which the argument `permit` allows.
fn needs_clearing(target: &Path, permit: &str, is_permitted: bool) -> Result<bool> {
    let Some(found) = fs::stat(target)? else { return Ok(false) };
    if !found.is_dir() {
        fail!("Target '{}' exists and is not a folder", target.display());
    } else if is_permitted {
        fs::refuse_root(target)?;
    } else if target.read_dir().or_cannot("list", target)?.next().is_some() {
        fail!("Target '{}' is not empty and not a git repository. Set '{permit}' to empty it.", target.display());
    }
    Ok(is_permitted)
}

fn clear(writer: &Writer, folder: &Path) -> Result<()> {
    let mut entries = folder.read_dir().or_cannot("list", folder)?;
    entries.try_for_each(|entry| writer.remove(&entry.or_cannot("list", folder)?.path()).map(drop))
}

/// What a state of several steps has done so far.
#[derive(Default)]
struct Progress {
    steps: Vec<String>,
    changes: Map,
}

impl Progress {
    /// The report of `work`, which keeps the changes made before a failure.
    fn of(target: &Path, work: impl FnOnce(&mut Self) -> Result<()>) -> Report {
        let mut progress = Self::default();
        let outcome = work(&mut progress);
        let steps = progress.steps.join(". ");
        let report = match outcome {
            Ok(()) if steps.is_empty() => Report::succeeded(up_to_date(target)),
            Ok(()) => Report::succeeded(steps),
            Err(error) if steps.is_empty() => Report::failed(error.to_string()),
            Err(error) => Report::failed(format!("{error}\n\nChanges already made: {steps}")),
        };
        report.with_changes(progress.changes)
    }
}

fn up_to_date(target: &Path) -> String {
    format!("Repository {} is up-to-date", target.display())
}

use brine_engine::{CheckResult, StateContext};
use brine_functions::Result;
use brine_system::Writer;
use brine_value::map;

use crate::git::{Repository, redacted};
use crate::registry::register_states;
use crate::shared::change::Change;
use crate::shared::effect::Effect;
use crate::shared::programs::Operand;

register_states! {
    /// Clones a repository if it is not there, and never fetches.
    "git.cloned" => check;
}

clone_arguments! {
    struct Cloned {
        /// The branch to have checked out.
        branch: Option<Operand>,
    }
}

fn check(turn: &StateContext<'_>, state: Cloned) -> Result<CheckResult> {
    let repository = state.repository(turn.context)?;
    let Cloned { name, target, branch, .. } = state;
    if !target.exists() {
        let (subject, changes) = (redacted(&name), map! { "new" => format!("{name} => {target}") });
        let cloning = Change::new(Step::Clone(repository, name, branch), subject, &format!("cloned to {target}"));
        return Ok(cloning.predicting(changes.clone()).reporting(changes));
    }
    let current = repository.branch()?.unwrap_or_else(|| "HEAD".into());
    let Some(branch) = branch.filter(|branch| **branch != *current) else {
        return Ok(CheckResult::unchanged(format!("Repository already exists at {target}")));
    };
    let changes = map! { "branch" => map! { "old" => current, "new" => &*branch } };
    let verb = format!("changed to '{branch}'");
    Ok(Change::new(Step::Switch(repository, branch), "Branch", &verb).predicting(changes.clone()).reporting(changes))
}

enum Step {
    Clone(Repository, Operand, Option<Operand>),
    Switch(Repository, Operand),
}

impl Effect for Step {
    fn perform(self, writer: &Writer) -> Result<()> {
        match self {
            Self::Clone(repository, url, branch) => {
                repository.clone_from(writer, &url, branch.iter().flat_map(|branch| ["--branch", branch]))
            }
            Self::Switch(repository, branch) => repository.run(writer, ["checkout", &branch, "--"]),
        }
    }
}

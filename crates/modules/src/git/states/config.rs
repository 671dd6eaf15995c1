use std::collections::BTreeMap;

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::{Ignored, Literal, Unsupported};
use brine_functions::{Result, arguments, fail};
use brine_system::process::Command;
use brine_value::{Map, map};

use crate::git;
use crate::handles::Reads;
use crate::registry::register_states;
use crate::shared::arguments::{AbsolutePath, CommaList};
use crate::shared::change::Change;
use crate::shared::programs::{Operand, acting_user};

register_states! {
    /// Sets a key of git's config.
    "git.config_set" => set;
    /// Removes keys from git's config.
    "git.config_unset" => unset;
}

arguments! {
    pub struct Set {
        /// The key.
        name: Operand,
        /// Its one value.
        value: Option<Literal>,
        /// Its several values, in place of `value`.
        multivar: Option<CommaList<String>>,
        /// The repository whose config it is.
        repo: Option<AbsolutePath>,
        /// Whose git it is.
        user: Option<String>,
        /// Whether it is the user's own config, in place of `repo`.
        global: bool = false,
        /// Only Windows needs the user's password.
        _password: Ignored,
        _output_encoding: Unsupported,
    }

    pub struct Unset {
        /// A regular expression for the whole of each key.
        name: String,
        /// A regular expression for the values to remove.
        value_regex: Option<String>,
        /// The repository whose config it is.
        repo: Option<AbsolutePath>,
        /// Whose git it is.
        user: Option<String>,
        /// Whether it is the user's own config, in place of `repo`.
        global: bool = false,
        /// Whether several values of one key may go.
        all: bool = false,
        /// Only Windows needs the user's password.
        _password: Ignored,
        _output_encoding: Unsupported,
    }
}

fn config(
    turn: &StateContext<'_>,
    user: Option<&str>,
    repo: Option<&AbsolutePath>,
    is_global: bool,
) -> Result<Command> {
    let config = git::command(acting_user(turn.context, user)?.as_ref()).args(["config", "--null"]);
    match repo {
        _ if is_global => Ok(config.arg("--global")),
        Some(repo) => Ok(config.arg("--local").cwd(&**repo)),
        None => fail!("either 'repo' or 'global' is needed"),
    }
}

fn set(turn: &StateContext<'_>, state: Set) -> Result<CheckResult> {
    let wanted = match (state.value, state.multivar) {
        (Some(value), None) => vec![value.0],
        (None, Some(CommaList(values))) if !values.is_empty() => values,
        _ => fail!("exactly one of 'value' and 'multivar' is needed"),
    };
    let config = config(turn, state.user.as_deref(), state.repo.as_ref(), state.global)?;
    let listed = config.clone().args(["--get-all", &state.name]).read_accepting(&turn.context.reader(), &[1])?;
    let current: Vec<_> = listed.split_terminator('\0').map(str::to_owned).collect();
    if current == wanted {
        return Ok(CheckResult::unchanged(format!("'{}' is already set", state.name)));
    }
    let modes = std::iter::once("--replace-all").chain(std::iter::repeat("--add"));
    let writes: Vec<_> =
        modes.zip(&wanted).map(|(mode, value)| config.clone().args([mode, "--", &state.name, value])).collect();
    let change = map! { "old" => Some(current).filter(|values| !values.is_empty()), "new" => wanted };
    let setting = Change::new(writes, format!("'{}'", state.name), "set");
    Ok(setting.predicting(change.clone()).reporting(map! { &*state.name => change }))
}

fn unset(turn: &StateContext<'_>, state: Unset) -> Result<CheckResult> {
    let config = config(turn, state.user.as_deref(), state.repo.as_ref(), state.global)?;
    let keys = format!("^{}$", state.name.trim_start_matches('^').trim_end_matches('$'));
    let listed = config
        .clone()
        .args(["--get-regexp", "--", &keys])
        .args(&state.value_regex)
        .read_accepting(&turn.context.reader(), &[1])?;
    let mut matches = BTreeMap::<_, Vec<_>>::new();
    for entry in listed.split_terminator('\0') {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
        matches.entry(key).or_default().push(value);
    }
    if matches.is_empty() {
        return Ok(CheckResult::unchanged("No matching keys are set"));
    }
    if let Some((key, _)) = matches.iter().find(|(_, values)| values.len() > 1 && !state.all) {
        fail!("Several values of '{key}' match. Set 'all' to remove them.");
    }
    let removals: Vec<_> =
        matches.keys().map(|key| config.clone().args(["--unset-all", "--", key]).args(&state.value_regex)).collect();
    let changes: Map = matches.into_iter().collect();
    Ok(Change::new(removals, format!("'{}'", state.name), "unset").predicting(changes.clone()).reporting(changes))
}

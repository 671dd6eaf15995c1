//! How a call finds its way to Python. The crate `python` does the running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use brine_value::Value;
use serde::{Deserialize, Serialize};

use crate::arguments::Role;
use crate::files::FileInfo;
use crate::{Args, Context, Param, Result, Return, TreePath};

/// Says what a name belongs to. Each is spelt as Salt's folder for that kind is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NameKind {
    #[serde(rename = "modules")]
    Function,
    #[serde(rename = "states")]
    State,
    /// A Salt runner function.
    #[serde(rename = "runners")]
    Runner,
}

/// Names the kinds of Python module that are called for one purpose each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plugin {
    Pillar,
    Renderer,
    Returner,
    Roster,
    Runner,
    Sdb,
    /// An engine for file templates.
    Template,
    Tops,
}

impl Plugin {
    /// Lists the folders of a tree's Python that the master loads, without their `_`.
    pub const MASTER_FOLDERS: [&str; 10] =
        ["modules", "pillar", "renderers", "returners", "roster", "runners", "sdb", "states", "tops", "utils"];

    /// Returns Salt's name for a folder of this kind.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Pillar => "pillar",
            Self::Renderer => "renderers",
            Self::Returner => "returners",
            Self::Roster => "roster",
            Self::Runner => "runners",
            Self::Sdb => "sdb",
            Self::Template => "templates",
            Self::Tops => "tops",
        }
    }
}

/// Says what brine itself has for one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Twin {
    Fits,
    /// The call has an argument that Salt acts on and brine cannot.
    LacksArgument,
    Missing,
}

impl Twin {
    /// `params` are those of brine's own function or state, if it has one.
    pub fn of(params: Option<&[Param]>, args: &Args) -> Self {
        let Some(params) = params else { return Self::Missing };
        let is_refused = |(index, param): (usize, &Param)| {
            let Role::Unsupported { except } = param.role else { return false };
            let given = args.named.get(param.name()).or_else(|| args.positional.get(index));
            given.is_some_and(|value| !value.is_null() && except != Some(value.is_truthy()))
        };
        if params.iter().enumerate().any(is_refused) { Self::LacksArgument } else { Self::Fits }
    }
}

/// Runs the functions that a tree has written in Python, and those of Salt's that brine has no twin for.
pub trait Python: Send + Sync {
    /// Tells whether a call goes to Python. This starts no Python on a host.
    fn takes(&self, context: &Context, kind: NameKind, name: &str, twin: Twin) -> bool;

    /// Tells whether Python has a function, or a module, that brine lacks.
    fn has(&self, context: &Context, name: &str) -> bool;

    /// Returns `None` if the call is left to brine's own function after all, as when `__virtual__` declines.
    fn call(&self, context: &Context, name: &str, args: Args, twin: Twin) -> Result<Option<Return>>;

    /// Calls a function of the tree's module of that kind, or else of Salt's. Returns `None` if neither has it.
    fn plugin(&self, context: &Context, plugin: Plugin, name: &str, args: Args) -> Result<Option<Value>>;

    /// Says why Salt's own modules cannot be had and how to supply them, if that is so.
    fn lack_of_salt(&self) -> Option<String>;
}

/// Lists what some Python modules may define, as far as their text shows. Only loading them can tell for sure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PythonNames(pub BTreeMap<NameKind, BTreeMap<String, BTreeSet<String>>>);

impl PythonNames {
    /// `name` is a function's, such as `cmd.run`, or a module's.
    pub fn contains(&self, kind: NameKind, name: &str) -> bool {
        let functions = |module| self.0.get(&kind)?.get(module);
        match name.split_once('.') {
            Some((module, function)) => functions(module).is_some_and(|functions| functions.contains(function)),
            None => functions(name).is_some(),
        }
    }
}

/// Describes a tree's own Python. The runner fetches the files only if it starts a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreePython {
    pub files: Vec<(TreePath, FileInfo)>,
    pub names: Arc<PythonNames>,
    pub has_grains: bool,
}

use brine_functions::{Context, Result, arguments};
use brine_value::Map;

use crate::pip::{Pip, normalised};
use crate::registry::register_functions;
use crate::shared::arguments::AbsolutePath;

register_functions! {
    /// The version of each Python package that is installed.
    "pip.list" => list, Bare;
    /// The lines of `pip freeze`.
    "pip.freeze" => freeze, Bare;
}

arguments! {
    struct List {
        /// What the names start with.
        prefix: String = String::new(),
        /// A virtual environment, a Python or a pip. By default, the system's `python3`.
        bin_env: Option<String>,
        /// Who runs pip.
        user: Option<String>,
        /// Where pip runs.
        cwd: Option<AbsolutePath>,
    }

    struct Freeze {
        /// A virtual environment, a Python or a pip. By default, the system's `python3`.
        bin_env: Option<String>,
        /// Who runs pip.
        user: Option<String>,
        /// Where pip runs.
        cwd: Option<AbsolutePath>,
    }
}

fn list(context: &Context, List { prefix, bin_env, user, cwd }: List) -> Result<Map> {
    let installed = Pip::new(context, bin_env.as_deref(), user.as_deref(), cwd.as_deref())?.installed(None)?;
    Ok(installed.into_iter().filter(|(name, _)| name.starts_with(&normalised(&prefix))).collect())
}

fn freeze(context: &Context, Freeze { bin_env, user, cwd }: Freeze) -> Result<Vec<String>> {
    Pip::new(context, bin_env.as_deref(), user.as_deref(), cwd.as_deref())?.freeze()
}

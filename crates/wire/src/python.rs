//! What the master tells a runner about Python.

use serde::{Deserialize, Serialize};

/// Says whether a host's Salt Bundle is used, and for what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runtime {
    /// A sound bundle runs every state. Without one, this is `Thin`.
    Auto,
    /// A sound bundle runs what brine has no native twin for. Without one, this is `Thin`.
    Mixed,
    /// No bundle is used.
    #[default]
    Thin,
    /// The bundle runs every state, and the lack of a sound one is an error.
    Venv,
}

/// Tells the runner where to look for Python, before it greets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PythonChoice {
    pub runtime: Runtime,
    /// An absolute path in the bundle's top folder.
    pub hash_file: String,
    /// Whether Python's caches go when the job ends, as under `--wipe`.
    pub wipe: bool,
}

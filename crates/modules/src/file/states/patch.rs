use brine_engine::{ApplyContext, CheckResult, Intent, Report, StateContext};
use brine_functions::arguments::{IgnoredKeywords, OneOrMany};
use brine_functions::{Result, arguments, fail};
use brine_system::fs;
use brine_system::process::{Command, Output};
use brine_value::{Map, map};

use crate::cmd::invocation::Words;
use crate::handles::{Reads, Writes};
use crate::registry::register_states;
use crate::shared::arguments::AbsolutePath;
use crate::shared::source::{Address, Request};
use crate::shared::template::Template;

register_states! {
    /// Applies a patch, unless it has been applied. It needs the `patch` program.
    "file.patch" => check;
}

arguments! {
    pub struct Patch {
        /// The file to patch, or the folder in which to apply the patch.
        name: AbsolutePath,
        /// Where the patch comes from.
        source: OneOrMany<Address>,
        /// The patch's checksum, as for `file.managed`.
        source_hash: Option<String>,
        /// The name to look for in a list of checksums.
        source_hash_name: Option<String>,
        /// Whether to leave `source_hash` unchecked.
        skip_verify: bool = false,
        /// `jinja` to render the patch.
        template: Option<String>,
        /// Variables for the template.
        defaults: Map = Map::new(),
        /// Variables that override `defaults`.
        context: Map = Map::new(),
        /// Further options for `patch`.
        options: Words,
        /// How many leading parts to drop from the paths in the patch.
        strip: Option<u32>,
        _reject_file: brine_functions::arguments::Unsupported,
        _others: IgnoredKeywords,
    }
}

fn check(turn: &StateContext<'_>, state: Patch) -> Result<CheckResult> {
    let reader = &turn.context.reader();
    let Some(found) = fs::stat(&state.name)? else { fail!("{} does not exist", state.name) };
    let request = Request {
        addresses: state.source.0,
        hash: state.source_hash,
        hash_name: state.source_hash_name,
        skip_verify: state.skip_verify,
        ..Request::default()
    };
    let source = request.resolve(turn.context)?;
    let patch = match Template::new(state.template.as_deref(), [state.defaults, state.context])? {
        Some(template) => template.render(turn.context, &source)?,
        None => source.read(turn.context)?,
    };
    // Without `--force`, it would guess at reversing the patch, or ask.
    let command = Command::new("patch").args(["--force", "--no-backup-if-mismatch"]).args(state.options.0).stdin(patch);
    let command = command.args(state.strip.map(|parts| format!("--strip={parts}")));
    let command = if found.is_dir() { command.cwd(&*state.name) } else { command.arg(&*state.name) };

    // The reverse comes first: a patch that only adds lines can be applied again and again.
    if command.clone().args(["--dry-run", "--reverse", "--fuzz=0"]).query(reader)?.status.is_success() {
        return Ok(CheckResult::unchanged("Patch was already applied"));
    }
    let trial = command.clone().arg("--dry-run").query(reader)?;
    if !trial.status.is_success() {
        fail!("Patch would not apply cleanly\n{}", trial.complaint());
    }
    Ok(CheckResult::needs_change(Patching { command, trial }))
}

struct Patching {
    command: Command,
    trial: Output,
}

fn changes(output: &Output) -> Map {
    map! {
        "pid" => output.pid,
        "retcode" => output.status.retcode(),
        "stdout" => output.stdout_text(),
        "stderr" => output.stderr_text(),
    }
}

impl Intent for Patching {
    fn preview(&self) -> Report {
        Report::would_change("The patch would be applied").with_changes(changes(&self.trial))
    }

    fn apply(self: Box<Self>, turn: &ApplyContext<'_>) -> Result<Report> {
        let output = self.command.run(&turn.writer())?;
        let report = match output.status.is_success() {
            true => Report::succeeded("Patch successfully applied"),
            false => Report::failed("Failed to apply patch"),
        };
        Ok(report.with_changes(changes(&output)))
    }
}

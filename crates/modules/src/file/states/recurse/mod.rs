mod layout;
mod tasks;

use std::path::PathBuf;

use brine_engine::{CheckResult, StateContext, Step};
use brine_functions::arguments::{Ignored, Keywords, OneOrMany};
use brine_functions::{Args, Arguments, Context, Error, Result, TreePath, arguments, fail};
use brine_system::accounts::{Group, User};
use brine_system::fs::{self, Mode};
use brine_value::{Map, Value};

use self::layout::{Item, Layout, Selection};
use self::tasks::{Folder, InPlaceOfFolder, Mirroring, Task};
use super::directory::Repair;
use super::install::{Options, Wanted};
use super::managed::{self, FileMode};
use super::symlink::Link;
use super::vetting::Vetting;
use super::{backup, clean};
use crate::registry::register_states;
use crate::shared::access::{Access, Principal};
use crate::shared::amend::amend;
use crate::shared::arguments::{AbsolutePath, UserPath, shown};
use crate::shared::pattern::PathPatterns;
use crate::shared::source::Source;
use crate::shared::template::Template;

register_states! {
    /// Copies a folder from the tree.
    "file.recurse" => check;
}

arguments! {
    pub struct Recurse {
        /// The folder's path.
        name: AbsolutePath,
        /// A `salt://` folder, or a list of which the first that exists is taken.
        source: OneOrMany<String>,
        /// Whether to take all of such a list, with the earlier winning.
        merge: bool = false,
        /// Whether to remove all that neither this nor a required file state manages.
        clean: bool = false,
        /// The owner, by name or number.
        user: Principal<User>,
        /// The same as `user`.
        owner: Principal<User>,
        /// The group, by name or number.
        group: Principal<Group>,
        /// The mode for folders.
        dir_mode: Option<Mode>,
        /// The mode for files, or `keep` for each source's.
        file_mode: Option<FileMode>,
        /// The mode for folders that are made only to hold a link.
        sym_mode: Option<Mode>,
        /// `jinja` to render every file.
        template: Option<String>,
        /// Variables for the templates.
        defaults: Map = Map::new(),
        /// Variables that override `defaults`.
        context: Map = Map::new(),
        /// Whether to set the content of files that exist.
        replace: bool = true,
        /// Whether to copy empty folders.
        include_empty: bool = false,
        /// `minion` to keep dated copies of replaced files.
        backup: Value = Value::Null,
        /// What to copy: globs, or regular expressions after `E@`.
        include_pat: PathPatterns,
        /// What not to copy, and what `clean` spares.
        exclude_pat: PathPatterns,
        /// How many levels of folders to go down.
        maxdepth: Option<usize>,
        /// Whether to copy links as links.
        keep_symlinks: bool = false,
        /// Whether a link removes a file or a folder that is in its way.
        force_symlinks: bool = false,
        /// Whether to report diffs.
        show_changes: bool = true,
        /// Whether to manage the files that links on the host lead to. If not, the links are replaced.
        follow_symlinks: bool = true,
        /// A command that has to accept each new content, as for `file.managed`.
        check_cmd: OneOrMany<String>,
        /// The folder for its temporary files.
        tmp_dir: Option<UserPath>,
        /// The end of their names.
        tmp_ext: String = String::new(),
        /// Missing folders are always created.
        _makedirs: Ignored,
        /// brine keeps no copy of a source on the host.
        _keep_source: Ignored,
        /// Further variables for the templates.
        variables: Keywords,
    }
}

/// The paths that another step's `file.recurse` manages.
pub fn paths_of(context: &Context, step: &Step) -> Result<Vec<PathBuf>> {
    let state = Recurse::bind(Args::named(step.arguments.clone()).with("name", &step.name))?;
    Ok(state.paths(&state.layout(&Context { saltenv: step.file_environment(), ..context.clone() })?))
}

fn check(turn: &StateContext<'_>, mut state: Recurse) -> Result<CheckResult> {
    if state.variables.0.contains_key("mode") {
        fail!("file.recurse takes file_mode and dir_mode, not mode");
    }
    if !state.name.is_dir() && fs::lstat(&state.name)?.is_some() {
        fail!("The path {} exists and is not a directory", state.name);
    }
    state.user = state.user.or(|| state.owner.clone());
    let layout = state.layout(turn.context)?;
    let strays = state.clean.then(|| clean::strays(turn, &state.name, state.paths(&layout), &state.exclude_pat));
    let strays = strays.transpose()?.unwrap_or_default();
    let template = Template::new(
        state.template.as_deref(),
        [&state.variables.0, &state.defaults, &state.context].map(Map::clone),
    )?;

    let mut tasks = Vec::new();
    for (relative, item) in layout.0 {
        let name = state.name.child(&relative);
        let key = shown(&name);
        let task = match item {
            Item::Passage if name.is_dir() || fs::lstat(&name)?.is_none() => continue,
            Item::Folder | Item::Passage => state.check_folder(name),
            Item::File(place) => state.check_file(turn, name, place, template.as_ref()),
            Item::Link(target) => state.check_link(name, target),
        };
        tasks.extend(task.map_err(|cause| Error::during(&key, cause))?.map(|task| (key, task)));
    }
    let is_new = !state.name.is_dir();
    let checked = if tasks.is_empty() && strays.is_empty() && !is_new {
        CheckResult::unchanged(format!("The directory {} is in the correct state", state.name))
    } else {
        CheckResult::needs_change(Mirroring {
            folders: state.access(state.dir_mode),
            name: state.name,
            is_new,
            tasks,
            strays,
        })
    };
    let warnings = managed::unused_arguments::<Recurse>(&state.variables, template.is_some());
    Ok(amend(checked, move |report| report.warnings.extend(warnings.clone())))
}

impl Recurse {
    fn layout(&self, context: &Context) -> Result<Layout> {
        let selection = Selection {
            included: &self.include_pat,
            excluded: &self.exclude_pat,
            max_depth: self.maxdepth,
            has_empty_folders: self.include_empty,
            has_links: self.keep_symlinks,
        };
        Layout::read(context, &self.source.0, self.merge, &selection)
    }

    fn paths(&self, layout: &Layout) -> Vec<PathBuf> {
        layout.0.keys().map(|relative| self.name.child(relative).to_path_buf()).collect()
    }

    fn access(&self, mode: Option<Mode>) -> Access {
        Access { user: self.user.clone(), group: self.group.clone(), mode }
    }

    fn check_folder(&self, name: AbsolutePath) -> Result<Option<Task>> {
        let access = self.access(self.dir_mode);
        let repair = match fs::lstat(&name)? {
            Some(found) if name.is_dir() => match Repair::needed(&name, &found, &access, false)? {
                Some(repair) => Some(repair),
                None => return Ok(None),
            },
            Some(_) if !self.clean => fail!("it exists and is not a directory; clean would replace it"),
            _ => None,
        };
        Ok(Some(Box::new(Folder { name, access, repair })))
    }

    fn check_file(
        &self,
        turn: &StateContext<'_>,
        name: AbsolutePath,
        place: TreePath,
        template: Option<&Template>,
    ) -> Result<Option<Task>> {
        let Some(source) = Source::in_tree(turn.context, place)? else { fail!("its source is gone") };
        let mut wanted = Wanted {
            content: None,
            has_source: true,
            access: self.access(self.file_mode.and_then(|mode| mode.resolve(Some(&source)))),
            flags: None,
            options: Options {
                makedirs: true,
                dir_mode: self.dir_mode,
                replaces_links: !self.follow_symlinks,
                hides_diff: !self.show_changes,
                diffs_new_file: false,
                keeps_backup: backup::is_wanted(turn.context, &self.backup),
                vetting: Vetting::new(self.check_cmd.clone(), self.tmp_dir.clone(), self.tmp_ext.clone()),
            },
            name: name.clone(),
        };
        if self.replace || !name.exists() {
            managed::load(turn, &mut wanted, source, template)?;
        }
        if self.clean && self.replace && name.is_dir() {
            let creation = wanted.create(turn.context, name.to_path_buf(), false)?;
            return Ok(Some(Box::new(InPlaceOfFolder(name, creation))));
        }
        Ok(wanted.compare(turn.context)?.map(|install| Box::new(install) as Task))
    }

    fn check_link(&self, name: AbsolutePath, target: String) -> Result<Option<Task>> {
        let access = self.access(self.sym_mode).completed()?;
        let force = self.force_symlinks;
        let link =
            Link { name, target, access, makedirs: true, force, replaces_files: false, backup: None, may_copy: true };
        Ok(link.compare()?.map(|linking| Box::new(linking) as Task))
    }
}

//! The functions that read the state tree, in `cp.*` and `slsutil.*`.

use std::collections::BTreeSet;
use std::sync::Arc;

use brine_value::{Map, Value};

use crate::arguments::OneOrMany;
use crate::files::Listing;
use crate::{Context, Function, Result, TreePath, arguments, fail, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// The environments of the state tree.
    "cp.envs" => |context: &Context, ()| Ok(context.files.environments()), Bare;
    /// The text of a file, or false if there is none.
    "cp.get_file_str" => get_file_str, Bare;
    /// The files of the state tree.
    "cp.list_master" => list_files, Bare;
    /// The folders of the state tree.
    "cp.list_master_dirs" => list_folders, Bare;
    /// The symbolic links of the state tree, with their targets.
    "cp.list_master_symlinks" => list_links, Bare;
    /// The names of all SLS files.
    "cp.list_states" => list_states, Bare;
    /// Whether the state tree has this file.
    "slsutil.file_exists" => |context: &Context, at: Location| has_file(context, &at.resolve()?), Bare;
    /// Whether the state tree has this folder.
    "slsutil.dir_exists" => |context: &Context, at: Location| has_folder(context, &at.resolve()?), Bare;
    /// Whether the state tree has this file or folder.
    "slsutil.path_exists" => |context: &Context, at: Location| has_path(context, &at.resolve()?), Bare;
    /// The nearest file of one of these names, in a folder of the state tree or above it.
    "slsutil.findup" => find_up, Bare;
};

arguments! {
    struct Location {
        path: String,
        saltenv: String = "base".into(),
    }

    struct Environment {
        saltenv: String = "base".into(),
    }

    struct Selection {
        saltenv: String = "base".into(),
        /// Only paths that start so.
        prefix: String = String::new(),
    }

    struct FindUp {
        startpath: Option<String>,
        filenames: OneOrMany<String>,
        saltenv: String = "base".into(),
    }
}

impl Location {
    fn resolve(&self) -> Result<TreePath> {
        TreePath::new(&self.saltenv, &self.path)
    }
}

impl Selection {
    /// A listing that holds everything selected, and may hold more.
    fn listing(&self, context: &Context) -> Result<Arc<Listing>> {
        let folder = self.prefix.trim_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder);
        context.files.list(&TreePath::new(&self.saltenv, folder)?)
    }

    fn selects(&self, path: &str) -> bool {
        path.starts_with(self.prefix.trim_matches('/'))
    }
}

fn get_file_str(context: &Context, Location { path, saltenv }: Location) -> Result<Value> {
    let Some(file) = TreePath::from_url(&path, &saltenv) else {
        let local = path.strip_prefix("file://").unwrap_or(&path);
        if !local.starts_with('/') {
            fail!("cp.get_file_str reads salt:// addresses and absolute paths, and '{path}' is neither");
        }
        let ask = |function| context.call(function, crate::Args::positional([local])).map(|answer| answer.value);
        return if ask("file.file_exists")?.is_truthy() { ask("file.read") } else { Ok(false.into()) };
    };
    match context.files.read(&file?)?.map(|content| String::from_utf8(content.to_vec())) {
        None => Ok(false.into()),
        Some(Ok(text)) => Ok(text.into()),
        Some(Err(_)) => fail!("{path} is not valid UTF-8"),
    }
}

fn list_files(context: &Context, selection: Selection) -> Result<Value> {
    Ok(selection.listing(context)?.files.iter().filter(|path| selection.selects(path)).collect())
}

fn list_folders(context: &Context, selection: Selection) -> Result<Value> {
    Ok(selection.listing(context)?.folders.iter().filter(|path| selection.selects(path)).collect())
}

fn list_links(context: &Context, selection: Selection) -> Result<Map> {
    Ok(selection.listing(context)?.links.iter().filter(|(path, _)| selection.selects(path)).collect())
}

fn list_states(context: &Context, Environment { saltenv }: Environment) -> Result<Value> {
    let listing = context.files.list(&TreePath::new(&saltenv, "")?)?;
    let stems = listing.files.iter().filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
    Ok(stems.map(|stem| stem.replace('/', ".")).collect::<BTreeSet<_>>().into_iter().collect())
}

fn has_file(context: &Context, place: &TreePath) -> Result<bool> {
    Ok(context.files.info(place)?.is_some())
}

fn has_folder(context: &Context, place: &TreePath) -> Result<bool> {
    let parent = TreePath::new(place.saltenv(), place.folder())?;
    Ok(context.files.list(&parent)?.folders.contains(place.path()))
}

fn has_path(context: &Context, place: &TreePath) -> Result<bool> {
    Ok(has_file(context, place)? || has_folder(context, place)?)
}

fn find_up(context: &Context, FindUp { startpath, filenames, saltenv }: FindUp) -> Result<String> {
    let start = TreePath::new(&saltenv, &startpath.unwrap_or_default())?;
    if !start.path().is_empty() && !has_path(context, &start)? {
        fail!("{start} was not found");
    }
    let above = start.path().rmatch_indices('/').map(|(end, _)| &start.path()[..end]);
    for folder in [start.path()].into_iter().chain(above).chain([""]) {
        for name in &filenames.0 {
            let candidate = TreePath::new(&saltenv, &format!("{folder}/{name}"))?;
            if has_path(context, &candidate)? {
                return Ok(candidate.path().to_owned());
            }
        }
    }
    fail!("none of {} is in {start} or above it", Value::from(filenames.0))
}

//! The files that a plan visibly needs, which can travel with it.

use std::collections::BTreeSet;

use brine_engine::{Plan, Step};
use brine_functions::render::{Input, Renderer};
use brine_functions::{Context, TreePath};
use brine_value::Value;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct NeededFiles {
    /// Those that are named and missing too: knowing that also saves the host a question.
    pub files: BTreeSet<TreePath>,
    /// The named folders. All that they hold is among the files.
    pub folders: BTreeSet<TreePath>,
    /// The files that are named or rendered, as opposed to copied along with their folder.
    pub foremost: BTreeSet<TreePath>,
}

/// Each `salt://` address in the plan's arguments, and what the templates among them import by a literal name.
/// What cannot be read is passed over: it fails its own state later.
pub fn needed_files(plan: &Plan, context: &Context) -> NeededFiles {
    let mut needed = NeededFiles::default();
    let mut templates = BTreeSet::new();
    for step in &plan.steps {
        for place in addresses(step) {
            let mut files = files_below(&place, context);
            if files.is_empty() {
                needed.foremost.insert(place.clone());
                files.push(place);
            } else {
                needed.folders.insert(place);
            }
            if step.arguments.get("template").is_some_and(Value::is_truthy) {
                templates.extend(files.iter().cloned());
            }
            needed.files.extend(files);
        }
    }
    let renderer = Renderer::new(context);
    let imports: Vec<_> = templates.iter().flat_map(|template| renderer.imports(Input::File(template))).collect();
    needed.files.extend(imports.iter().cloned());
    needed.foremost.extend(templates.into_iter().chain(imports));
    needed
}

/// Lists the files of the tree that `step` may render, with what they import by a literal name.
pub(crate) fn template_files(step: &Step, context: &Context) -> Vec<TreePath> {
    let named = addresses(step).into_iter().flat_map(|place| files_below(&place, context).into_iter().chain([place]));
    let renderer = Renderer::new(context);
    named.flat_map(|file| renderer.imports(Input::File(&file)).into_iter().chain([file])).collect()
}

fn addresses(step: &Step) -> Vec<TreePath> {
    let mut texts = vec![step.name.as_str()];
    step.arguments.values().for_each(|value| collect_texts(value, &mut texts));
    let saltenv = step.file_environment();
    texts.into_iter().filter_map(|text| TreePath::from_url(text, &saltenv)?.ok()).collect()
}

/// Keys too: an entry of a list of sources may be `address: hash`.
fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::Str(text) => texts.push(text),
        Value::List(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Map(map) => map.keys().chain(map.values()).for_each(|part| collect_texts(part, texts)),
        _ => {}
    }
}

/// Nothing for the top of the tree, which is more likely a prefix in a template's variables than a source.
pub(crate) fn files_below(place: &TreePath, context: &Context) -> Vec<TreePath> {
    if place.path().is_empty() || !matches!(context.files.info(place), Ok(None)) {
        return Vec::new();
    }
    let listing = context.files.list(place).unwrap_or_default();
    listing.files.iter().filter_map(|path| TreePath::new(place.saltenv(), path).ok()).collect()
}

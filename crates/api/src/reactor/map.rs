//! The config's `reactor`: which files each tag sets off.

use std::rc::Rc;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::render::{Input, Renderer};
use brine_functions::{Context, Error, Fault, TreePath};
use brine_site::config::{Config, expand_pattern};
use brine_value::{Map, Value, glob, map, yaml};

use super::insertions::Insertions;
use super::reaction::Reaction;
use crate::events::SaltEvent;

const KEY: &str = "reactor";

/// Each glob for tags, with its `salt://` addresses and globs for paths.
pub struct ReactorMap(Vec<(String, Vec<String>)>);

impl ReactorMap {
    pub fn read(config: &Config) -> Result<Self, Fault> {
        let entries = |value| -> Result<_, Error> {
            let value = match value {
                Value::Str(path) => {
                    let text = std::fs::read_to_string(&path).map_err(|cause| Error::during(&path, cause))?;
                    yaml::load(&text).map_err(|cause| Error::during(&path, cause))?
                }
                inline => inline,
            };
            let files = |(tags, files): (Value, Value)| {
                let files = OneOrMany::from_argument(files).map_err(|error| Error::during(&tags, error))?;
                Ok((tags.to_string(), files.0))
            };
            OneOrMany::<Map>::from_argument(value)?.0.into_iter().flatten().map(files).collect()
        };
        let given = config.settings.values().get(KEY).cloned().unwrap_or_default();
        entries(given).map(Self).map_err(|error| config.settings.fault(KEY, error))
    }

    fn files_for<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |(tags, _)| glob::matches(tags, tag)).flat_map(|(_, files)| files)
    }

    pub fn matches(&self, tag: &str) -> bool {
        self.files_for(tag).next().is_some()
    }

    /// The reactions of each file, read afresh. A file that two entries name is rendered once.
    pub fn render(&self, context: &Context, event: &SaltEvent) -> Vec<Result<Vec<Reaction>, Fault>> {
        let mut files = Vec::new();
        for named in self.files_for(&event.tag) {
            let found = if named.starts_with("salt://") { Vec::new() } else { expand_pattern(named) };
            let found: Vec<_> = found.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            for file in if found.is_empty() { vec![named.clone()] } else { found } {
                if !files.contains(&file) {
                    files.push(file);
                }
            }
        }
        let variables = map! { "tag" => &event.tag, "data" => event.data.clone() };
        files.iter().map(|file| render_file(context, file, &variables)).collect()
    }
}

fn render_file(context: &Context, name: &str, variables: &Map) -> Result<Vec<Reaction>, Fault> {
    match TreePath::from_url(name, &context.saltenv) {
        Some(file) => render(context, name, Input::File(&file?), variables),
        None => {
            let content = std::fs::read(name).map_err(|cause| Fault::new(format!("cannot read {name}: {cause}")))?;
            render(context, name, Input::Inline { name, content: &content }, variables)
        }
    }
}

pub(super) fn render(context: &Context, name: &str, input: Input<'_>, variables: &Map) -> Result<Vec<Reaction>, Fault> {
    let insertions = Rc::new(Insertions::new()?);
    let document = Renderer::new(context).with_print_hook(insertions.clone()).data(input, "", variables)?;
    Reaction::all(name, document, &insertions)
}

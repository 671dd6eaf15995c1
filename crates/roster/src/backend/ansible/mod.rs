//! An Ansible inventory: INI, YAML or a program, with the `group_vars` and `host_vars` beside it.

mod groups;
mod ini;
mod names;
mod structured;
mod variables;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use super::{Backend, Context, program};
use crate::entry::{Entry, Inventory};
use crate::render::Document;
use crate::{Error, Place, Settings, text};
use variables::Folder;

pub(super) fn load(context: &Context, settings: &Settings) -> Result<Arc<Inventory>, Error> {
    let path = &settings.file;
    let is_program = is_program(path);
    let (text, source) = if is_program {
        program::output(path, &["--list"], settings.program_timeout)?
    } else {
        (text::read(path)?, Place::file(path))
    };
    let group_vars = Folder::read(&path.with_file_name("group_vars"))?;
    let host_vars = Folder::read(&path.with_file_name("host_vars"))?;
    context.cached(Backend::Ansible, path, &(&text, &group_vars, &host_vars), || {
        let groups = if is_program {
            structured::from_program(Document::from_json(&text, source)?)?
        } else if is_yaml(path, &text) {
            structured::from_yaml(Document::from_yaml(&text, &structured::is_verbatim, source)?)?
        } else {
            ini::parse(&text, &source)?
        };
        groups.into_inventory(&group_vars, &host_vars)
    })
}

/// Ansible would render a connection variable; taken as it stands, it would be wrong.
pub(super) fn refuse_templates(entry: &Entry) -> Result<(), Error> {
    let template = entry.fields.iter().find(|field| field.value.as_str().is_some_and(|text| text.contains("{{")));
    template.map_or(Ok(()), |field| {
        Err(field.place.error(format!("{} of '{}': brine cannot render Ansible's templates", field.key, entry.id)))
    })
}

/// The mode alone would not do: on some file systems every file is executable.
pub(super) fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let mode = File::open(path).and_then(|mut file| file.read_exact(&mut start).and_then(|()| file.metadata()));
    mode.is_ok_and(|it| it.permissions().mode() & 0o111 != 0) && (start.starts_with(b"#!") || start == *b"\x7fELF")
}

fn is_yaml(path: &Path, text: &str) -> bool {
    let source = Place::file(path);
    let first = text::content_lines(text, &source).next().and_then(|(line, _)| line.split_whitespace().next());
    path.extension().is_some_and(|extension| ["yml", "yaml", "json"].iter().any(|known| extension == *known))
        || first.is_some_and(|word| {
            word == "---" || word.starts_with('{') || (word.ends_with(':') && !word.starts_with(';'))
        })
}

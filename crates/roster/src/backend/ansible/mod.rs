//! An Ansible inventory: INI, YAML, a program or a folder of these, with its `group_vars` and `host_vars`.

mod connection;
mod files;
mod groups;
mod ini;
mod names;
mod ssh_arguments;
mod structured;
mod variables;
mod vault;

use std::path::Path;
use std::sync::Arc;

use self::files::{Folder, is_program};
use self::groups::Groups;
use self::vault::Vault;
use super::{Backend, Context, program};
use crate::entry::{Entry, Inventory};
use crate::render::Document;
use crate::{Error, Host, Place, Settings, keys, text};

/// One file of an inventory, as it was read or run.
#[derive(Hash)]
struct Source {
    text: String,
    place: Place,
    format: Format,
}

#[derive(Hash)]
enum Format {
    Yaml,
    /// The file's name does not tell whether it is INI or YAML.
    Unknown,
    /// This holds what the program printed for each `--host`, if it had to be asked.
    Program(Vec<(String, (String, Place))>),
}

pub(super) fn load(context: &Context, settings: &Settings) -> Result<Arc<Inventory>, Error> {
    let path = &settings.file;
    let sources =
        files::sources(path)?.iter().map(|file| Source::read(file, settings)).collect::<Result<Vec<_>, _>>()?;
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let (group_vars, host_vars) = (Folder::read(&folder.join("group_vars"))?, Folder::read(&folder.join("host_vars"))?);
    let mut texts =
        sources.iter().map(|source| source.text.as_str()).chain(group_vars.texts()).chain(host_vars.texts());
    let password = match &settings.vault_password_file {
        Some(file) if texts.any(vault::is_mentioned) => Some(vault_password(file, settings)?),
        _ => None,
    };
    context.cached(Backend::Ansible, path, &(&sources, &group_vars, &host_vars, &password), || {
        let (mut groups, vault) = (Groups::default(), Vault::new(password.clone()));
        sources.iter().try_for_each(|source| source.parse(&vault, &mut groups))?;
        groups.into_inventory(folder, &group_vars, &host_vars, &vault)
    })
}

/// An inventory's arguments for `ssh` come before the site's usual `ssh_options`, and do not replace them.
pub(super) fn host(entry: &Entry, settings: &Settings, warnings: &mut Vec<Error>) -> Result<Host, Error> {
    let mut host = entry.to_host(&settings.defaults, warnings)?;
    let usual = settings.defaults.iter().chain(&settings.ssh_options).find(|field| field.key == "ssh_options");
    if let Some(usual) = usual.filter(|_| entry.has("ssh_options")) {
        let own = host.ssh_options.take().unwrap_or_default();
        keys::set(&mut host, &usual.key, &usual.value).map_err(|problem| usual.place.error(problem))?;
        host.ssh_options.get_or_insert_default().splice(..0, own);
    }
    Ok(host)
}

pub(super) fn runs_a_program(settings: &Settings) -> bool {
    files::sources(&settings.file).iter().flatten().chain(&settings.vault_password_file).any(|file| is_program(file))
}

fn vault_password(file: &Path, settings: &Settings) -> Result<String, Error> {
    if is_program(file) {
        return Ok(program::output(file, &[], settings.program_timeout)?.0.trim_matches('\n').to_owned());
    }
    let unreadable = |cause| Place::file(file).error(format!("cannot read the vault's password: {cause}"));
    Ok(std::fs::read_to_string(file).map_err(unreadable)?.trim_ascii().to_owned())
}

impl Source {
    fn read(path: &Path, settings: &Settings) -> Result<Self, Error> {
        if is_program(path) {
            return Self::run(path, settings);
        }
        let place = Place::file(path);
        let format = match path.extension().and_then(|extension| extension.to_str()) {
            Some("yml" | "yaml" | "json") => Format::Yaml,
            Some("toml") => return Err(place.error("brine cannot read a TOML inventory; write it as YAML or INI")),
            _ => Format::Unknown,
        };
        Ok(Self { text: text::read(path)?, place, format })
    }

    fn run(path: &Path, settings: &Settings) -> Result<Self, Error> {
        let ask = |arguments: &[&str]| program::output(path, arguments, settings.program_timeout);
        let (text, place) = ask(&["--list"])?;
        let (list, mut listed) = (Document::from_json(&text, place.clone())?, Groups::default());
        if list.data.get("_meta").and_then(|meta| meta.get("hostvars")).is_none() {
            structured::from_program(list, &mut listed)?;
        }
        let answers = listed.into_host_names().map(|host| ask(&["--host", &host]).map(|answer| (host, answer)));
        Ok(Self { text, place, format: Format::Program(answers.collect::<Result<_, _>>()?) })
    }

    fn parse(&self, vault: &Vault, groups: &mut Groups) -> Result<(), Error> {
        let (text, place) = (vault.open_file(&self.text, &self.place)?, &self.place);
        match &self.format {
            Format::Program(answers) => {
                structured::from_program(Document::from_json(&text, place.clone())?, groups)?;
                for (host, (text, place)) in answers {
                    groups.add_host_variables(
                        host,
                        Document::from_json(text, place.clone())?.into_fields("variables")?.0,
                    );
                }
                Ok(())
            }
            Format::Unknown if !looks_like_yaml(&text, place) => ini::parse(&text, place, groups),
            Format::Yaml | Format::Unknown => {
                structured::from_yaml(files::yaml(&text, &structured::is_verbatim, place)?, groups)
            }
        }
    }
}

fn looks_like_yaml(text: &str, source: &Place) -> bool {
    let first = text::content_lines(text, source).next().and_then(|(line, _)| line.split_whitespace().next());
    first.is_some_and(|word| word == "---" || word.starts_with('{') || (word.ends_with(':') && !word.starts_with(';')))
}

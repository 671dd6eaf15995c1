//! Ansible's variables: the files that hold them, and the roster keys that they stand for.

use std::collections::BTreeMap;
use std::path::Path;

use brine_value::yaml::Side;
use brine_value::{Map, Value};

use crate::entry::Field;
use crate::render::Document;
use crate::{Error, Place, is_verbatim_key, text};

pub(super) const PRIORITY: &str = "ansible_group_priority";

fn roster_key(variable: &str) -> Option<&'static str> {
    Some(match variable.strip_prefix("ansible_")? {
        "host" | "ssh_host" => "host",
        "port" | "ssh_port" => "port",
        "user" | "ssh_user" => "user",
        "password" | "ssh_pass" | "ssh_password" => "passwd",
        "private_key_file" | "ssh_private_key_file" => "priv",
        "sudo_pass" => "sudo",
        _ => return None,
    })
}

pub(super) fn is_verbatim(variable: &str) -> bool {
    roster_key(variable).is_some_and(is_verbatim_key)
}

/// Later variables win. Those that are not about the connection become `minion_opts`.
pub(super) fn to_roster_fields<'a>(variables: impl Iterator<Item = &'a Field>, place: &Place) -> Vec<Field> {
    let (mut fields, mut options) = (BTreeMap::new(), Map::new());
    for Field { key: name, value, place } in variables {
        let is_password = name.starts_with("ansible_") && name.contains("_pass");
        if let Some(key) = roster_key(name) {
            // As in Salt, a sudo password only turns sudo on.
            let value = if key == "sudo" { value.is_truthy().into() } else { value.clone() };
            fields.insert(key, Field::new(key, value, place));
        } else if !is_password && name != PRIORITY {
            options.insert(name, value.clone());
        }
    }
    fields.into_values().chain([Field::new("minion_opts", options, place)]).collect()
}

/// The files in `group_vars` or `host_vars`, under the name of the group or host that each is for.
#[derive(Default, Hash)]
pub(super) struct Folder(BTreeMap<String, Vec<(String, Place)>>);

impl Folder {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut folder = Self::default();
        if !path.is_dir() {
            return Ok(folder);
        }
        for name in text::list(path)? {
            let path = path.join(&name);
            let files = if path.is_dir() {
                let names = text::list(&path)?.into_iter().filter(|name| !stem(name).contains('.'));
                names.map(|name| path.join(name)).filter(|file| file.is_file()).collect()
            } else {
                vec![path]
            };
            for file in files {
                folder.0.entry(stem(&name).to_owned()).or_default().push((text::read(&file)?, Place::file(&file)));
            }
        }
        Ok(folder)
    }

    pub fn variables(&self, name: &str) -> Result<Vec<Field>, Error> {
        let verbatim =
            |side, path: &[Value]| matches!((side, path), (Side::Value, [Value::Str(it)]) if is_verbatim(it));
        let mut variables = Vec::new();
        for (text, source) in self.0.get(name).into_iter().flatten() {
            if text.starts_with("$ANSIBLE_VAULT") {
                return Err(source.error("brine cannot decrypt an Ansible vault"));
            }
            variables.extend(Document::from_yaml(text, &verbatim, source.clone())?.into_fields("variables")?.0);
        }
        Ok(variables)
    }
}

fn stem(name: &str) -> &str {
    [".yml", ".yaml", ".json"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

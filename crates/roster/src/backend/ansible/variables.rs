//! Holds the variables of one host, and works out the values of those that brine needs.

use std::collections::HashMap;
use std::path::Path;

use brine_value::{Map, Value};

use super::vault::Vault;
use crate::Error;
use crate::entry::Field;
use crate::keys::{self, Checked};

pub(super) const PRIORITY: &str = "ansible_group_priority";
/// A mapping with only this key stands for a `!vault` value.
pub(super) const VAULT: &str = "__ansible_vault";
/// A mapping with only this key stands for an `!unsafe` value, which is no template whatever it holds.
pub(super) const UNSAFE: &str = "__ansible_unsafe";

/// One value follows at most this many references, which stops both a circle and text that doubles at each step.
const MOST_REFERENCES: usize = 100;

pub(super) struct Variables<'a> {
    pub host: &'a str,
    folder: &'a Path,
    layers: Vec<&'a Field>,
    latest: HashMap<&'a str, &'a Field>,
    vault: &'a Vault,
}

impl<'a> Variables<'a> {
    /// Of two variables with one name, the later in `layers` wins.
    pub fn new(host: &'a str, folder: &'a Path, layers: impl Iterator<Item = &'a Field>, vault: &'a Vault) -> Self {
        let layers: Vec<_> = layers.collect();
        Self { host, folder, latest: layers.iter().map(|&field| (field.key.as_str(), field)).collect(), layers, vault }
    }

    /// Returns the last of `names` that is set, decrypted and with its references filled in.
    pub fn get(&self, names: &[&str]) -> Result<Option<Field>, Error> {
        let mut set = names.iter().filter_map(|name| self.latest.get(name)).filter(|field| !field.value.is_null());
        let Some(&field) = set.next_back() else { return Ok(None) };
        let value = self.resolve(&field.value, &mut 0).map_err(|problem| self.error(field, &problem))?;
        Ok(Some(Field::new(&field.key, value, &field.place)))
    }

    pub fn error(&self, field: &Field, problem: &str) -> Error {
        field.place.error(format!("{} of '{}': {problem}", field.key, self.host.escape_debug()))
    }

    /// Returns the variables that `is_wanted` picks, without any that is or was encrypted.
    pub fn unencrypted(&self, is_wanted: impl Fn(&str) -> bool) -> Map {
        let mut chosen = Map::new();
        for Field { key, value, place } in self.layers.iter().filter(|field| is_wanted(&field.key)) {
            match without_tags(value).filter(|_| !self.vault.is_in_encrypted_file(place)) {
                Some(value) => chosen.insert(key, value),
                None => chosen.remove(key),
            };
        }
        chosen
    }

    fn resolve(&self, value: &Value, followed: &mut usize) -> Checked<Value> {
        if let Some(vault) = value.get(VAULT) {
            return self.vault.decrypt(&keys::text(vault)?).map(Value::from);
        }
        let Some(mut rest) = value.as_str() else { return Ok(value.get(UNSAFE).unwrap_or(value).clone()) };
        if rest.contains("{%") {
            return Err(unsupported());
        }
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("{{") {
            let (expression, after) = after.split_once("}}").ok_or_else(unsupported)?;
            let found = self.evaluate(expression.trim(), followed)?;
            if text.is_empty() && before.is_empty() && after.is_empty() {
                return Ok(found);
            }
            text += before;
            text += &keys::text(&found)?;
            rest = after;
        }
        Ok((text + rest).into())
    }

    fn evaluate(&self, expression: &str, followed: &mut usize) -> Checked<Value> {
        *followed += 1;
        if *followed > MOST_REFERENCES {
            return Err(format!("it refers to itself, or to more than {MOST_REFERENCES} variables"));
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let compact = expression.replace(' ', "").replace('"', "'").replace("ansible.builtin.env", "env");
        if let Some(name) = compact.strip_prefix("lookup('env','").and_then(|rest| rest.strip_suffix("')"))
            && is_name(name)
        {
            return std::env::var(name).map(Value::from).map_err(|_| format!("the environment has no {name}"));
        }
        if !expression.split('.').all(is_name) {
            return Err(unsupported());
        }
        match expression {
            "inventory_hostname" => Ok(self.host.into()),
            "inventory_hostname_short" => Ok(self.host.split('.').next().unwrap_or_default().into()),
            "inventory_dir" => {
                let folder =
                    std::path::absolute(Path::new(".").join(self.folder)).map_err(|cause| cause.to_string())?;
                Ok(folder.to_string_lossy().into_owned().into())
            }
            _ => {
                let mut path = expression.split('.');
                let variable = path.next().and_then(|name| self.latest.get(name));
                let found = variable.and_then(|field| path.try_fold(&field.value, |value, key| value.get(key)));
                self.resolve(found.ok_or_else(|| format!("the inventory does not define '{expression}'"))?, followed)
            }
        }
    }
}

/// The text is not quoted, since it may be a password.
fn unsupported() -> String {
    "of Ansible's templates, brine renders only {{ name }} and {{ lookup('env', 'NAME') }}".into()
}

/// Returns `None` if any part of `value` is encrypted.
fn without_tags(value: &Value) -> Option<Value> {
    match value {
        _ if value.get(VAULT).is_some() => None,
        Value::Map(map) => match value.get(UNSAFE) {
            Some(literal) => without_tags(literal),
            None => {
                let entries = map.iter().map(|(key, value)| Some((key.clone(), without_tags(value)?)));
                entries.collect::<Option<Map>>().map(Value::from)
            }
        },
        Value::List(items) => items.iter().map(without_tags).collect::<Option<_>>().map(Value::List),
        other => Some(other.clone()),
    }
}

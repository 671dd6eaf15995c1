//! Hosts as a back end lists them. An entry is checked only once it is targeted, so a bad one blocks no other.

use std::collections::HashMap;

use brine_value::yaml::Lines;
use brine_value::{Map, Value};

use crate::{Error, Host, Place, Transport, keys};

#[derive(Default)]
pub(crate) struct Inventory {
    pub entries: Vec<Entry>,
    /// The ids in each of the back end's own groups.
    pub groups: HashMap<String, Vec<String>>,
    pub warnings: Vec<Error>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub id: String,
    pub place: Place,
    pub fields: Vec<Field>,
    /// The back end could not work out the fields, for this reason.
    pub fault: Option<Error>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub key: String,
    pub value: Value,
    pub place: Place,
}

impl Field {
    pub fn new(key: &str, value: impl Into<Value>, place: &Place) -> Self {
        Self { key: key.to_owned(), value: value.into(), place: place.clone() }
    }

    /// The entries of a mapping, each placed on its line if `lines` are known.
    pub fn all(map: Map, source: &Place, lines: Option<&Lines>) -> Vec<Self> {
        let field = |(index, (key, value)): (usize, (Value, Value))| Self {
            key: key.to_string(),
            value,
            place: source.at(lines.map(|lines| lines.child(index).line)),
        };
        map.into_iter().enumerate().map(field).collect()
    }
}

impl Entry {
    /// An entry with no settings.
    pub fn new(id: &str, place: Place) -> Self {
        Self { id: id.to_owned(), place, fields: Vec::new(), fault: None }
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.iter().any(|field| field.key == key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.fields.push(Field::new(key, value, &self.place));
    }

    /// The host, with `defaults` for the keys that the entry lacks. Each unknown key adds one warning at most.
    pub fn to_host(&self, defaults: &[Field], warnings: &mut Vec<Error>) -> Result<Host, Error> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let id = self.id.escape_debug();
        if self.id.trim().is_empty() || self.id.contains(char::is_control) {
            return Err(self.place.error(format!("'{id}' cannot be an id: it is blank or holds a control character")));
        }
        let mut host = Host::new(&self.id);
        for Field { key, value, place } in defaults.iter().filter(|field| !self.has(&field.key)).chain(&self.fields) {
            let set = keys::refuse_slip(key).and_then(|()| keys::set(&mut host, key, value));
            set.map_err(|problem| place.error(format!("{key} of '{id}': {problem}")))?;
            if let Some(problem) = keys::unknown(key)
                && warnings.iter().all(|warning| warning.problem != problem)
            {
                warnings.push(place.error(problem));
            }
        }
        if host.transport != Some(Transport::Local) {
            keys::address(&host.host.as_str().into())
                .map_err(|problem| self.place.error(format!("'{id}' needs a host: {problem}")))?;
        }
        Ok(host)
    }
}

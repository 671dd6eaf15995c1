//! The names in an OpenSSH `known_hosts` file.

use std::path::Path;
use std::sync::Arc;

use super::{Backend, Context};
use crate::entry::{Entry, Inventory};
use crate::{Error, Place, text};

pub(super) fn load(context: &Context, path: &Path) -> Result<Arc<Inventory>, Error> {
    let text = text::read(path)?;
    context.cached(Backend::SshKnownHosts, path, &text, || Ok(parse(&text, &Place::file(path))))
}

fn parse(text: &str, source: &Place) -> Inventory {
    let mut inventory = Inventory::default();
    let mut hashed = 0;
    for (line, place) in text::content_lines(text, source) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // An authority or a revoked key lists no host.
            [marker, ..] if marker.starts_with('@') => {}
            [names, _, _, ..] if names.starts_with('|') => hashed += 1,
            [names, _, _, ..] => {
                let names = names.split(',').filter(|name| !name.is_empty() && !name.contains(['*', '?', '!']));
                inventory.entries.extend(names.map(|name| entry(name, &place)));
            }
            _ => inventory.warnings.push(place.error("the line is skipped: expected names, a key type and a key")),
        }
    }
    if hashed > 0 {
        inventory.warnings.push(source.error(format!("{hashed} hashed name(s) cannot be read, and are skipped")));
    }
    inventory
}

fn entry(name: &str, place: &Place) -> Entry {
    let mut entry = Entry::new(name, place.clone());
    match name.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        Some((host, port)) => {
            entry.set("host", host);
            entry.set("port", port);
        }
        None => entry.set("host", name),
    }
    entry
}

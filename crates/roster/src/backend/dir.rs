//! A folder with one file for each host. Only the files of targeted hosts are read.

use brine_value::Value;
use brine_value::yaml::Side;

use super::Context;
use crate::entry::{Entry, Inventory};
use crate::render::Expanded;
use crate::{Error, Place, Settings, is_verbatim_key, text};

pub(super) fn list(settings: &Settings) -> Result<Inventory, Error> {
    let place = Place::file(&settings.dir);
    let ids = text::list(&settings.dir)?.into_iter().filter(|id| !settings.dir.join(id).is_dir());
    Ok(Inventory { entries: ids.map(|id| Entry::new(&id, place.clone())).collect(), ..Inventory::default() })
}

pub(super) fn read(context: &Context, settings: &Settings, id: &str) -> Result<Entry, Error> {
    let (path, renderer) = (settings.dir.join(id), &*context.renderer);
    let document =
        Expanded::new(&path, text::read(&path)?, &settings.renderers, renderer)?.parse(&is_verbatim, renderer)?;
    let (fields, _) = document.into_fields("the host's settings")?;
    let mut entry = Entry { fields, ..Entry::new(id, Place::file(&path)) };
    if !entry.has("host") && !settings.domain.is_empty() {
        entry.set("host", format!("{id}.{}", settings.domain));
    }
    Ok(entry)
}

fn is_verbatim(side: Side, path: &[Value]) -> bool {
    matches!((side, path), (Side::Value, [Value::Str(key)]) if is_verbatim_key(key))
}

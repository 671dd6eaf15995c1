//! Keeps secrets out of all that brine prints, unless `--show-secrets` is given.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_site::config::Settings;
use brine_site::secrets;
use brine_value::{Map, Value};

use crate::output::printable;

static SHOWS_SECRETS: AtomicBool = AtomicBool::new(false);

pub fn configure(settings: &Settings) {
    SHOWS_SECRETS.store(settings.flag("show_secrets"), Ordering::Relaxed);
}

pub fn is_off() -> bool {
    SHOWS_SECRETS.load(Ordering::Relaxed)
}

pub fn text(text: &str) -> Cow<'_, str> {
    if is_off() { text.into() } else { secrets::known().mask(text) }
}

/// Masks what is to be printed. The keys at the top stay whole where they are among the job's `hosts`.
pub fn data<'a>(data: &'a Value, hosts: &HashSet<String>) -> Cow<'a, Value> {
    let known = secrets::known();
    match data {
        _ if is_off() || known.is_empty() => Cow::Borrowed(data),
        Value::Map(returns) if returns.keys().all(|key| key.as_str().is_some_and(|id| hosts.contains(id))) => {
            Cow::Owned(returns.iter().map(|(id, value)| (id.clone(), known.mask_value(value))).collect::<Map>().into())
        }
        _ => Cow::Owned(known.mask_value(data)),
    }
}

/// Without secrets and without control codes. Cut a text short only afterwards, or half a secret would show.
pub fn presentable(raw: &str) -> String {
    printable(&text(raw)).into_owned()
}

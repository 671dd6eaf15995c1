//! Keeps secrets out of all that people read, unless `--show-secrets` is given.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_site::config::Settings;
use brine_site::secrets;
use brine_value::Value;

use crate::output::printable;

static SHOWS_SECRETS: AtomicBool = AtomicBool::new(false);

pub fn configure(settings: &Settings) {
    SHOWS_SECRETS.store(settings.flag("show_secrets"), Ordering::Relaxed);
}

pub fn text(text: &str) -> Cow<'_, str> {
    if SHOWS_SECRETS.load(Ordering::Relaxed) { text.into() } else { secrets::known().mask(text) }
}

pub fn data(data: &Value) -> Cow<'_, Value> {
    let known = secrets::known();
    if SHOWS_SECRETS.load(Ordering::Relaxed) || known.is_empty() {
        Cow::Borrowed(data)
    } else {
        Cow::Owned(known.mask_value(data))
    }
}

/// Without secrets and without control codes. Cut a text short only afterwards, or half a secret would show.
pub fn presentable(raw: &str) -> String {
    printable(&text(raw)).into_owned()
}

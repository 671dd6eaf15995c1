//! Tells which kind of machine this is.

use std::path::Path;

use brine_functions::Context;
use brine_value::Value;

pub fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

pub fn os_family(context: &Context) -> &str {
    context.grains.get("os_family").and_then(Value::as_str).unwrap_or_default()
}

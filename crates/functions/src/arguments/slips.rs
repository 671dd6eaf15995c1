//! Tells a mistyped argument from one that brine merely does not know.

use brine_value::Value;
use brine_value::suggest::slip;

/// These are valid arguments somewhere in Salt, and one slip from an argument that is valid elsewhere, as `user` is
/// from `use`.
const SALTS_OWN: [&str; 13] =
    ["batch", "dest", "fname", "mask", "match", "name_", "pgroup", "repos", "rule", "text", "unmask", "user", "vname"];

/// Other tools ask for a preview with these words.
const PREVIEW_WORDS: [&str; 6] = ["check_mode", "dry_run", "dryrun", "noop", "preview", "test_mode"];

/// Returns the one of `valid` that the argument `name` is one slip from.
pub fn slip_of_argument<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if SALTS_OWN.contains(&name) { None } else { slip(name, valid) }
}

/// Tells whether an argument that would have no effect was meant to ask for a preview.
pub fn asks_for_preview(name: &str, value: &Value) -> bool {
    let is_preview_word = PREVIEW_WORDS.contains(&name.replace('-', "_").as_str());
    let is_off = value.is_null() || value.as_switch() == Some(false);
    !is_off && (name == "test" || is_preview_word || slip_of_argument(name, ["test"]).is_some())
}

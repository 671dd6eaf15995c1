//! Salt's filters for regular expressions and globs.

use std::rc::Rc;

use brine_value::glob;

use super::{Table, of_str};
use crate::object::Optional;
use crate::regex::{self, Flags, Match, Regex, Replacement};
use crate::{Args, Object, Result};

pub(super) const FILTERS: &Table = &[
    ("regex_escape", |value, args| of_str(value, args, regex::escape)),
    ("regex_search", |value, args| Ok(pattern(args)?.search(value.need_str()?)?.map(groups).into())),
    ("regex_match", |value, args| Ok(pattern(args)?.match_start(value.need_str()?)?.map(groups).into())),
    ("regex_replace", replace),
    ("check_whitelist_blacklist", is_allowed),
];

/// Binds a pattern and its two flags.
pub(crate) fn pattern(args: Args) -> Result<Rc<Regex>> {
    let ([pattern], flags) = args.bind(["rgx"], ["ignorecase", "multiline"])?;
    compile(&pattern, flags)
}

fn compile(pattern: &Object, [ignorecase, multiline]: [Option<Object>; 2]) -> Result<Rc<Regex>> {
    let flags =
        Flags { ignorecase: ignorecase.flag_or(false)?, multiline: multiline.flag_or(false)?, ..Flags::default() };
    Regex::cached(pattern.need_str()?, flags)
}

/// The groups, or the whole match if the pattern has none.
fn groups(found: Match<'_>) -> Object {
    match found.groups().len() {
        0 => Object::tuple([found.group(0).into()]),
        _ => Object::tuple(found.groups().map(Object::from)),
    }
}

fn replace(value: &Object, args: Args) -> Result<Object> {
    let ([pattern, replacement], flags) = args.bind(["rgx", "val"], ["ignorecase", "multiline"])?;
    let regex = compile(&pattern, flags)?;
    let replacement = Replacement::parse(replacement.need_str()?, &regex)?;
    regex.substitute(value.need_str()?, &replacement, 0).map(|(text, _)| text.into())
}

fn is_allowed(value: &Object, args: Args) -> Result<Object> {
    let ([], [allowed, refused]) = args.bind([], ["whitelist", "blacklist"])?;
    let text = value.need_str()?;
    Ok((is_listed(text, allowed)?.unwrap_or(true) && !is_listed(text, refused)?.unwrap_or(false)).into())
}

/// Whether an entry matches as a glob or as a regular expression; `None` if the list is empty.
fn is_listed(text: &str, list: Option<Object>) -> Result<Option<bool>> {
    let list = list.unwrap_or_default();
    if !list.is_truthy()? {
        return Ok(None);
    }
    for entry in if list.as_str().is_some() { vec![list] } else { list.items()? } {
        let entry = entry.need_str()?;
        let regex = Regex::cached(&format!(r"\A{entry}\Z"), Flags::default());
        if glob::matches(entry, text) || regex.map_or(Ok(None), |regex| regex.match_start(text))?.is_some() {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

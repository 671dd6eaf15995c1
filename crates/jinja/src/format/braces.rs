use brine_value::suggest::did_you_mean;

use super::convert;
use super::spec::Spec;
use crate::error::bail;
use crate::limits::check_text;
use crate::{Args, Error, Object, Result};

/// Python's `template.format(*args, **kwargs)`.
pub fn braces(template: &str, args: &Args) -> Result<String> {
    Formatter { args, automatic: 0, is_numbered: false }.expand(template, 0)
}

struct Formatter<'a> {
    args: &'a Args,
    /// How many `{}` there have been.
    automatic: usize,
    /// Whether there has been a `{0}`.
    is_numbered: bool,
}

impl Formatter<'_> {
    fn expand(&mut self, template: &str, depth: usize) -> Result<String> {
        let (mut out, mut rest) = (String::new(), template);
        while let Some(at) = rest.find(['{', '}']) {
            let (text, field) = rest.split_at(at);
            out.push_str(text);
            if field.starts_with("{{") || field.starts_with("}}") {
                out.push_str(&field[..1]);
                rest = &field[2..];
                continue;
            }
            let Some(end) = closing_brace(field) else {
                bail!("a brace in the format string has no partner; write it twice")
            };
            out.push_str(&self.field(&field[1..end], depth)?);
            check_text(out.len())?;
            rest = &field[end + 1..];
        }
        Ok(out + rest)
    }

    /// Formats `name!conversion:spec`.
    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        if depth > 1 {
            bail!("fields in the format string nest too deeply");
        }
        let (mut value, mut rest) = self.look_up(field)?;
        if let Some(mut conversion) = rest.strip_prefix('!').map(str::chars) {
            value = convert(&value, conversion.next().unwrap_or(' '))?;
            rest = conversion.as_str();
        }
        match rest.strip_prefix(':') {
            None if !rest.is_empty() => bail!("bad field '{{{field}}}' in the format string"),
            spec => match self.expand(spec.unwrap_or_default(), depth + 1)?.as_str() {
                "" => Ok(value.to_text()?.to_string()),
                spec => Spec::parse(spec)?.apply(&value),
            },
        }
    }

    /// Reads `name.attribute[key]`.
    fn look_up<'f>(&mut self, field: &'f str) -> Result<(Object, &'f str)> {
        let split_name = |text: &'f str| text.split_at(text.find(['.', '[', '!', ':']).unwrap_or(text.len()));
        let (name, mut rest) = split_name(field);
        let mut value = self.argument(name)?;
        loop {
            if let Some((name, after)) = rest.strip_prefix('.').map(split_name) {
                (value, rest) = (value.attribute(&name.into())?, after);
            } else if let Some((key, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                (value, rest) = (value.item(&key.parse::<usize>().map_or_else(|_| key.into(), Object::from))?, after);
            } else {
                return Ok((value, rest));
            }
        }
    }

    fn argument(&mut self, name: &str) -> Result<Object> {
        let Args { positional, keywords } = self.args;
        let index = if name.is_empty() {
            self.automatic += 1;
            self.automatic - 1
        } else if let Ok(index) = name.parse() {
            self.is_numbered = true;
            index
        } else {
            return keywords.iter().find(|(given, _)| &**given == name).map(|(_, value)| value.clone()).ok_or_else(
                || {
                    let hint = did_you_mean(name, keywords.iter().map(|(given, _)| &**given));
                    Error::new(format_args!("no value for '{{{name}}}' in the format string{hint}"))
                },
            );
        };
        if self.is_numbered && self.automatic > 0 {
            bail!("a format string cannot mix '{{}}' with numbered fields");
        }
        positional.get(index).cloned().ok_or_else(|| Error::new("not enough values for the format string"))
    }
}

/// Where the brace that `field` starts with is closed.
fn closing_brace(field: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, brace) in field.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth.checked_sub(1)? };
        if depth == 0 {
            return Some(at);
        }
    }
    None
}

//! Arguments that are worked out when their state runs: `__slot__:salt:user.info(deploy).home ~ /notes`.

use brine_functions::{Args, Context, Error, Result, fail};
use brine_value::{Value, lookup};

const MARK: &str = "__slot__:";
const PREFIX: &str = "__slot__:salt:";

/// Replaces each slot with its value.
pub fn fill(mut args: Args, context: &Context) -> Result<Args> {
    for argument in args.positional.iter_mut().chain(args.named.values_mut()) {
        match argument {
            Value::List(items) => items.iter_mut().try_for_each(|item| fill_item(item, context))?,
            item => fill_item(item, context)?,
        }
    }
    Ok(args)
}

/// The functions that [`fill`] would call for one argument.
pub fn functions_in(argument: &Value) -> impl Iterator<Item = &str> {
    let items = argument.as_list().unwrap_or(std::slice::from_ref(argument)).iter();
    let places = items.flat_map(|item| item.as_map().into_iter().flat_map(|map| map.values()).chain([item]));
    places.filter_map(|place| function_of(place.as_str()?))
}

pub fn function_of(text: &str) -> Option<&str> {
    Some(text.strip_prefix(PREFIX)?.split_once('(')?.0.trim())
}

fn fill_item(item: &mut Value, context: &Context) -> Result<()> {
    match item {
        Value::Map(map) => map.values_mut().try_for_each(|value| fill_text(value, context)),
        value => fill_text(value, context),
    }
}

fn fill_text(value: &mut Value, context: &Context) -> Result<()> {
    if let Some(text) = value.as_str().filter(|text| text.starts_with(MARK)) {
        let filled = Slot::parse(text).and_then(|slot| slot.evaluate(context));
        *value = filled.map_err(|cause| Error::during(format_args!("cannot fill the slot '{text}'"), cause))?;
    }
    Ok(())
}

#[derive(Debug, PartialEq)]
struct Slot<'a> {
    function: &'a str,
    args: Args,
    /// Dotted, into what the function returns.
    path: Option<&'a str>,
    suffix: Option<&'a str>,
}

impl<'a> Slot<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let Some((function, rest)) = text.strip_prefix(PREFIX).and_then(|call| call.split_once('(')) else {
            fail!("expected {PREFIX}module.function(arguments)");
        };
        let (args, rest) = parse_arguments(rest)?;
        let (path, suffix) = rest.split_once('~').map_or((rest, None), |(path, suffix)| (path, Some(suffix.trim())));
        let unquoted = |text: &'a str| {
            ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
        };
        let path = path.split_once('.').map(|(_, path)| path.trim());
        Ok(Self { function: function.trim(), args, path, suffix: suffix.map(unquoted) })
    }

    fn evaluate(self, context: &Context) -> Result<Value> {
        let returned = context.call_without_shell(self.function, self.args)?.value;
        let mut steps = self.path.into_iter().flat_map(|path| path.split('.'));
        match (steps.try_fold(&returned, lookup::child).cloned().unwrap_or_default(), self.suffix) {
            (Value::Str(text), Some(suffix)) => Ok((text + suffix).into()),
            (other, Some(_)) => fail!("'~' joins text, but the function gave {}", other.kind()),
            (value, None) => Ok(value),
        }
    }
}

/// Reads up to the closing bracket, and returns what follows it. Every argument is text, quoted as in a shell.
fn parse_arguments(text: &str) -> Result<(Args, &str)> {
    let mut args = Args::default();
    let mut keyword = None;
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut depth = 0_usize;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, '\\') => {
                let escaped = characters.next();
                let stays = quote.is_some() && escaped != quote && escaped != Some('\\');
                word.get_or_insert_default().extend(stays.then_some('\\').into_iter().chain(escaped));
            }
            (Some(open), _) if open == character => quote = None,
            (Some(_), _) => word.get_or_insert_default().push(character),
            (None, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, '=') if depth == 0 && keyword.is_none() => keyword = word.take(),
            (None, ',' | ')') if depth == 0 => {
                match (keyword.take(), word.take()) {
                    (Some(keyword), word) => drop(args.named.insert(keyword, word.unwrap_or_default())),
                    (None, word) => args.positional.extend(word.map(Value::from)),
                }
                if character == ')' {
                    return Ok((args, characters.as_str()));
                }
            }
            (None, _) if character.is_whitespace() => {}
            (None, _) => {
                depth = (depth + usize::from("([{".contains(character)))
                    .saturating_sub(usize::from(")]}".contains(character)));
                word.get_or_insert_default().push(character);
            }
        }
    }
    fail!("a bracket or a quote is not closed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_has_a_call_a_path_and_a_suffix() {
        let slot = Slot::parse(r#"__slot__:salt:a.b(x, "y, \"z\" ~\n", k=[1, 2]).home.0 ~ "/my notes""#).unwrap();
        let args = Args::positional(["x", r#"y, "z" ~\n"#]).with("k", "[1,2]");
        assert_eq!(slot, Slot { function: "a.b", args, path: Some("home.0"), suffix: Some("/my notes") });
    }

    #[test]
    fn a_malformed_slot_is_refused() {
        let fault = |text| Slot::parse(text).unwrap_err().to_string();
        assert_eq!(fault("__slot__:salt:a.b('x)"), "a bracket or a quote is not closed");
        assert_eq!(fault("__slot__:other:a.b()"), "expected __slot__:salt:module.function(arguments)");
    }
}

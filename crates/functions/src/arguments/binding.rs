use std::any::Any;

use brine_value::suggest::did_you_mean;
use brine_value::{Map, Value};

use super::{Args, FromArgument, Param, Role, asks_for_preview, slip_of_argument};
use crate::{Error, Result};

/// Something wrong with the names in a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// The argument concerned, if it was given.
    pub argument: Option<String>,
    pub message: String,
    /// False where Salt would carry on, so that brine only warns.
    pub is_fatal: bool,
}

/// Every fault in the names and number of `args`. Their values are judged when the call is made.
pub fn review(params: &[Param], args: &Args) -> Vec<Remark> {
    let has = |role| params.iter().any(|param| param.role == role);
    let positions = positional_count(params);
    let mut remarks = Vec::new();
    let mut remark = |argument: Option<&str>, message, is_fatal| {
        remarks.push(Remark { argument: argument.map(str::to_owned), message, is_fatal });
    };
    if args.positional.len() > positions && !has(Role::Rest) {
        remark(
            None,
            format!("it takes at most {positions} unnamed arguments, but got {}", args.positional.len()),
            true,
        );
    }
    for (index, param) in params.iter().enumerate().filter(|(_, param)| param.is_single()) {
        let name = param.name();
        match (args.positional.get(index).filter(|_| index < positions), args.named.get(name)) {
            (Some(_), Some(_)) => remark(Some(name), format!("the argument '{name}' is given twice"), true),
            (None, None) if param.required => remark(None, format!("the argument '{name}' is missing"), true),
            (Some(value), None) | (None, Some(value)) if is_refused(param.role, value) => {
                remark(Some(name), format!("brine does not support the argument '{name}'"), true);
            }
            _ => {}
        }
    }
    let names = || params.iter().filter(|param| param.is_single()).map(Param::name);
    for (key, value) in args.named.iter().filter(|(key, _)| !has(Role::Keywords) && position(params, key).is_none()) {
        let key = key.to_string();
        let (message, is_fatal) = match slip_of_argument(&key, names()) {
            Some(meant) => (format!("there is no argument '{key}'; did you mean '{meant}'?"), true),
            None if !asks_for_preview(&key, value) => {
                let hint = did_you_mean(&key, names());
                if has(Role::IgnoredKeywords) {
                    (format!("the unknown argument '{key}' has no effect{hint}"), false)
                } else {
                    (format!("there is no argument '{key}'{hint}"), true)
                }
            }
            None if names().any(|name| name == "test") => {
                (format!("there is no argument '{key}'; for a preview, give test=True"), true)
            }
            None => (cannot_preview(&key), true),
        };
        remark(Some(&key), message, is_fatal);
    }
    remarks
}

/// Words the refusal of `argument`, which asks for a preview.
pub fn cannot_preview(argument: &str) -> String {
    format!("it cannot preview, so it refuses the argument '{argument}'; nothing was run")
}

fn is_refused(role: Role, value: &Value) -> bool {
    match role {
        Role::Unsupported { except: None } => !String::is_unset(value),
        Role::Unsupported { except: Some(setting) } => !value.is_null() && setting != value.is_truthy(),
        _ => false,
    }
}

fn positional_count(params: &[Param]) -> usize {
    params.iter().take_while(|param| param.is_single()).count()
}

fn position(params: &[Param], key: &Value) -> Option<usize> {
    params.iter().position(|param| param.is_single() && key.as_str() == Some(param.name()))
}

/// Converts what was given for one parameter. `None` asks for its default.
pub type Converter = fn(Option<Value>) -> Result<Option<Box<dyn Any>>>;

pub fn without_default<T: FromArgument>(given: Option<Value>) -> Result<Option<Box<dyn Any>>> {
    let given = given.filter(|value| T::REQUIRED || !T::is_unset(value));
    Ok(Some(Box::new(T::from_argument(given.unwrap_or_default())?)))
}

/// A value that means "not set" asks for the default too, unless the type has a use for null or for empty text.
pub fn with_default<T: FromArgument>(given: Option<Value>) -> Result<Option<Box<dyn Any>>> {
    match given {
        None => Ok(None),
        Some(empty @ Value::Str(_)) if T::is_unset(&empty) => without_default::<T>(Some(empty)).or(Ok(None)),
        Some(value) if T::is_unset(&value) => without_default::<T>(None).or(Ok(None)),
        given => without_default::<T>(given),
    }
}

/// The converted value for each parameter, handed out in order.
///
/// All that can fail happens first, in one loop. An early return for each field of each struct would be a tenth of
/// the runner's code.
pub struct Bound(std::vec::IntoIter<Option<Box<dyn Any>>>);

impl Bound {
    pub fn new(params: &[Param], converters: &[Converter], args: Args) -> Result<Self> {
        if let Some(fault) = review(params, &args).into_iter().find(|remark| remark.is_fatal) {
            return Err(Error::new(fault.message));
        }
        let mut converted = Vec::with_capacity(params.len());
        for ((param, convert), given) in params.iter().zip(converters).zip(distribute(params, args)) {
            let invalid = |cause| Error::during(format_args!("the argument '{}' is not valid", param.name()), cause);
            converted.push(convert(given).map_err(invalid)?);
        }
        Ok(Self(converted.into_iter()))
    }

    #[inline(never)]
    pub fn take<T: FromArgument>(&mut self) -> T {
        self.take_or(|| unreachable!("a field and its converter have one type"))
    }

    #[inline(never)]
    pub fn take_or<T: FromArgument>(&mut self, default: fn() -> T) -> T {
        self.0.next().flatten().and_then(|value| value.downcast().ok()).map_or_else(default, |value| *value)
    }
}

/// What was given for each parameter.
fn distribute(params: &[Param], args: Args) -> Vec<Option<Value>> {
    let mut positional = args.positional.into_iter();
    let mut values: Vec<_> = positional.by_ref().take(positional_count(params)).map(Some).collect();
    values.resize(params.len(), None);
    let mut keywords = Map::new();
    for (key, value) in args.named {
        match position(params, &key) {
            Some(index) => values[index] = Some(value),
            None => drop(keywords.insert(key, value)),
        }
    }
    for (param, value) in params.iter().zip(&mut values) {
        match param.role {
            Role::Rest => *value = Some(positional.by_ref().collect()),
            Role::Keywords => *value = Some(std::mem::take(&mut keywords).into()),
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use brine_value::map;

    use super::*;
    use crate::arguments::{IgnoredKeywords, Keywords, Only, Rest};
    use crate::{Arguments, arguments};

    arguments! {
        #[derive(Debug)]
        struct Strict {
            name: String,
            r#type: Option<String>,
            count: u32 = 3,
            _fast: Only<false>,
        }

        struct Lenient {
            _name: Option<String>,
            _others: IgnoredKeywords,
        }

        struct Variadic {
            first: Value,
            rest: Rest,
            flag: bool = true,
            others: Keywords,
        }
    }

    #[test]
    fn positions_names_and_defaults_bind() {
        let bound =
            Strict::bind(Args::positional([7]).with("type", "t").with("count", Value::Null).with("fast", false))
                .unwrap();
        assert_eq!((bound.name.as_str(), bound.r#type.as_deref(), bound.count), ("7", Some("t"), 3));
    }

    #[test]
    fn false_and_empty_text_leave_an_optional_argument_unset() {
        for unset in [Value::Null, false.into(), "".into()] {
            let args = Args::positional([false]).with("type", unset.clone()).with("count", unset);
            let bound = Strict::bind(args).unwrap();
            assert_eq!((bound.name.as_str(), bound.r#type, bound.count), ("False", None, 3));
        }
        assert!(!Variadic::bind(Args::positional([1]).with("flag", "False")).unwrap().flag);
    }

    #[test]
    fn leftovers_are_collected() {
        let bound = Variadic::bind(Args::positional([1, 2, 3]).with("flag", false).with("rest", 4)).unwrap();
        assert_eq!((bound.first, bound.rest.0, bound.flag), (1.into(), vec![2.into(), 3.into()], false));
        assert_eq!(bound.others.0, map! { "rest" => 4 });
    }

    #[test]
    fn faults_name_the_argument() {
        let fault = |args| Strict::bind(args).unwrap_err().to_string();
        let named = || Args::positional(["n"]);
        assert_eq!(fault(Args::default()), "the argument 'name' is missing");
        assert_eq!(fault(named().with("name", "m")), "the argument 'name' is given twice");
        assert_eq!(fault(named().with("fast", true)), "brine does not support the argument 'fast'");
        assert_eq!(fault(named().with("cuont", 1)), "there is no argument 'cuont'; did you mean 'count'?");
        assert_eq!(fault(named().with("count", -1)), "the argument 'count' is not valid: -1 is out of range");
        assert_eq!(fault(Args::positional([0; 5])), "it takes at most 4 unnamed arguments, but got 5");
    }

    #[test]
    fn a_keyword_that_salt_ignores_is_only_a_warning() {
        let args = Args::default().with("colour", 1).with("test", false);
        let remarks = review(Lenient::PARAMS, &args);
        assert_eq!(remarks[0].message, "the unknown argument 'colour' has no effect");
        assert!(!remarks[0].is_fatal && Lenient::bind(args).is_ok());
    }

    #[test]
    fn a_slip_and_a_request_for_a_preview_are_never_ignored() {
        let fault = |key, value: Value| Lenient::bind(Args::default().with(key, value)).err().unwrap().to_string();
        assert_eq!(fault("nmae", 1.into()), "there is no argument 'nmae'; did you mean 'name'?");
        for (key, value) in [("test", true.into()), ("test", "".into()), ("Tset", 1.into()), ("dry-run", true.into())] {
            assert_eq!(fault(key, value), cannot_preview(key));
        }
    }
}

use brine_value::suggest::did_you_mean;
use brine_value::{Map, Value};

use super::{Args, FromArgument, Param, Role};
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
    for key in args.named.keys().filter(|key| !has(Role::Keywords) && position(params, key).is_none()) {
        let key = key.to_string();
        let hint = did_you_mean(&key, params.iter().filter(|param| param.is_single()).map(Param::name));
        if has(Role::IgnoredKeywords) {
            remark(Some(&key), format!("the unknown argument '{key}' has no effect{hint}"), false);
        } else {
            remark(Some(&key), format!("there is no argument '{key}'{hint}"), true);
        }
    }
    remarks
}

fn is_refused(role: Role, value: &Value) -> bool {
    matches!(role, Role::Unsupported { except } if !value.is_null() && except != Some(value.is_truthy()))
}

fn positional_count(params: &[Param]) -> usize {
    params.iter().take_while(|param| param.is_single()).count()
}

fn position(params: &[Param], key: &Value) -> Option<usize> {
    params.iter().position(|param| param.is_single() && key.as_str() == Some(param.name()))
}

/// The value given for each parameter, handed out in order.
pub struct Bound {
    values: std::iter::Zip<std::slice::Iter<'static, Param>, std::vec::IntoIter<Option<Value>>>,
}

impl Bound {
    pub fn new(params: &'static [Param], args: Args) -> Result<Self> {
        if let Some(fault) = review(params, &args).into_iter().find(|remark| remark.is_fatal) {
            return Err(Error::new(fault.message));
        }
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
        Ok(Self { values: params.iter().zip(values) })
    }

    pub fn take<T: FromArgument>(&mut self) -> Result<T> {
        let (name, value) = self.next();
        convert(name, value.unwrap_or_default())
    }

    /// Null asks for the default too, unless the type has a use for it.
    pub fn take_or<T: FromArgument>(&mut self, default: impl FnOnce() -> T) -> Result<T> {
        match self.next() {
            (_, None) => Ok(default()),
            (_, Some(Value::Null)) => Ok(T::from_argument(Value::Null).unwrap_or_else(|_| default())),
            (name, Some(value)) => convert(name, value),
        }
    }

    fn next(&mut self) -> (&'static str, Option<Value>) {
        self.values.next().map_or(("", None), |(param, value)| (param.name(), value))
    }
}

fn convert<T: FromArgument>(name: &str, value: Value) -> Result<T> {
    T::from_argument(value).map_err(|cause| Error::during(format_args!("the argument '{name}' is not valid"), cause))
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
        let args = Args::default().with("nmae", 1);
        let remarks = review(Lenient::PARAMS, &args);
        assert_eq!(remarks[0].message, "the unknown argument 'nmae' has no effect; did you mean 'name'?");
        assert!(!remarks[0].is_fatal && Lenient::bind(args).is_ok());
    }
}

//! The methods of Python's built-in types.

mod bytes;
mod dict;
mod list;
mod number;
pub(crate) mod split;
pub(crate) mod string;

pub(crate) use bytes::{encode, hex};

use crate::{Args, Object, Result, View};

type Table<T> = [(&'static str, fn(&T, Args) -> Result<Object>)];

/// The method `name`, bound to `receiver`.
pub(crate) fn bind(receiver: &Object, name: &str) -> Option<Object> {
    match receiver {
        Object::Str(text) => bound(string::METHODS, text, name),
        Object::Bytes(_) => bound(bytes::METHODS, receiver, name),
        Object::Int(_) | Object::Float(_) => bound(number::METHODS, receiver, name),
        Object::List(list) => bound(list::CHANGING, list, name).or_else(|| bound(list::READING, list, name)),
        Object::Tuple(list) | Object::View(View::Range | View::Group, list) => bound(list::READING, list, name),
        Object::Dict(dict) => bound(dict::METHODS, dict, name),
        _ => None,
    }
}

fn bound<T: Clone + 'static>(table: &Table<T>, receiver: &T, name: &str) -> Option<Object> {
    let &(name, method) = table.iter().find(|(known, _)| *known == name)?;
    let receiver = receiver.clone();
    Some(Object::function(move |args| method(&receiver, args).map_err(|error| error.within(format_args!("{name}()")))))
}

/// The names of the methods of `receiver`, for suggestions.
pub(crate) fn names(receiver: &Object) -> Vec<&'static str> {
    fn of<T>(table: &Table<T>) -> Vec<&'static str> {
        table.iter().map(|(name, _)| *name).collect()
    }
    match receiver {
        Object::Str(_) => of(string::METHODS),
        Object::List(_) => [of(list::CHANGING), of(list::READING)].concat(),
        Object::Dict(_) => of(dict::METHODS),
        _ => Vec::new(),
    }
}

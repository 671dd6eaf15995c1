use super::Table;
use crate::error::bail;
use crate::limits::check_items;
use crate::object::{Optional, position, sort_by_key};
use crate::{Args, Error, List, Object, Result};

/// What tuples have too.
pub(super) const READING: &Table<List> = &[("index", index), ("count", count)];

pub(super) const CHANGING: &Table<List> = &[
    ("append", |list, args| list.extend([args.one("object")?]).map(nothing)),
    ("extend", |list, args| list.extend(args.one("iterable")?.items()?).map(nothing)),
    ("insert", insert),
    ("pop", pop),
    ("remove", remove),
    ("sort", sort),
    ("reverse", |list, args| args.none().map(|()| list.edit(|items| items.reverse())).map(nothing)),
    ("clear", |list, args| args.none().map(|()| list.edit(Vec::clear)).map(nothing)),
    ("copy", |list, args| args.none().map(|()| list.to_vec().into())),
];

fn nothing((): ()) -> Object {
    Object::None
}

/// Python's `index`, moved to the nearest end if it is outside a sequence of `length`.
pub(super) fn clamp(index: i128, length: usize) -> usize {
    let length = length as i128;
    (if index < 0 { index + length } else { index }).clamp(0, length) as usize
}

fn absent(item: &Object) -> Error {
    Error::new(format_args!("{item:?} is not in the list"))
}

fn index(list: &List, args: Args) -> Result<Object> {
    let ([wanted], [start, stop]) = args.bind(["value"], ["start", "stop"])?;
    let [start, stop] = [start.int_or(0)?, stop.int_or(i128::MAX)?].map(|bound| clamp(bound, list.len()));
    for (index, item) in list.borrow().iter().enumerate().take(stop).skip(start) {
        if item.equals(&wanted)? {
            return Ok(index.into());
        }
    }
    Err(absent(&wanted))
}

fn count(list: &List, args: Args) -> Result<Object> {
    let wanted = args.one("value")?;
    list.borrow().iter().map(|item| item.equals(&wanted).map(usize::from)).sum::<Result<usize>>().map(Object::from)
}

fn insert(list: &List, args: Args) -> Result<Object> {
    let ([index, item], []) = args.bind(["index", "object"], [])?;
    let index = clamp(index.need_int()?, list.len());
    check_items(list.len() + 1)?;
    list.edit(|items| items.insert(index, item));
    Ok(Object::None)
}

fn pop(list: &List, args: Args) -> Result<Object> {
    let index = args.optional("index")?.int_or(-1)?;
    let Some(index) = position(index, list.len()) else { bail!("a list of {} has no item {index}", list.len()) };
    Ok(list.edit(|items| items.remove(index)))
}

fn remove(list: &List, args: Args) -> Result<Object> {
    let wanted = args.one("value")?;
    let index = list.find(&wanted)?.ok_or_else(|| absent(&wanted))?;
    list.edit(|items| items.remove(index));
    Ok(Object::None)
}

fn sort(list: &List, args: Args) -> Result<Object> {
    let ([], [key, reverse]) = args.bind([], ["key", "reverse"])?;
    let key_of = |item: &Object| match key.given() {
        None => Ok(item.clone()),
        Some(Object::Native(function)) => function.call(Args { positional: vec![item.clone()], ..Args::default() }),
        Some(other) => Err(other.expected("a function or a method as the key")),
    };
    let sorted = sort_by_key(list.to_vec(), reverse.flag_or(false)?, key_of)?;
    list.edit(|items| *items = sorted);
    Ok(Object::None)
}

//! The functions that every template has.

use std::cell::Cell;
use std::rc::Rc;

use crate::error::bail;
use crate::limits::MAX_RANGE;
use crate::{Args, Dict, List, Native, Object, Result, View};

type Global = fn(Args) -> Result<Object>;

const GLOBALS: &[(&str, Global)] = &[
    ("range", range),
    ("dict", |args| dict(args).map(Object::Dict)),
    ("odict", ordered_dict),
    ("namespace", |args| dict(args).map(Object::Namespace)),
    ("raise", |args| bail!("{}", args.one("msg")?.to_text()?)),
    ("cycler", cycler),
    ("joiner", joiner),
    ("lipsum", |_| bail!("lipsum() is not supported")),
];

pub(crate) fn find(name: &str) -> Option<Object> {
    GLOBALS.iter().find(|(known, _)| *known == name).map(|(_, function)| Object::function(*function))
}

pub(crate) fn names() -> impl Iterator<Item = String> {
    GLOBALS.iter().map(|(name, _)| (*name).to_owned())
}

fn dict(args: Args) -> Result<Dict> {
    let dict = Dict::default();
    dict.update_from(args).map(|()| dict)
}

fn ordered_dict(args: Args) -> Result<Object> {
    let mut dict = dict(args)?;
    dict.keeps_order = true;
    Ok(dict.into())
}

fn range(args: Args) -> Result<Object> {
    let (start, stop, step) = match args.rest()?.iter().map(Object::need_int).collect::<Result<Vec<_>>>()?[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [_, _, 0] => bail!("the step of a range cannot be zero"),
        [start, stop, step] => (start, stop, step),
        _ => bail!("range() takes one to three integers"),
    };
    let is_inside = |number: &i128| if step > 0 { *number < stop } else { *number > stop };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step)).take_while(is_inside);
    let numbers: List = numbers.take(MAX_RANGE + 1).map(Object::Int).collect();
    if numbers.len() > MAX_RANGE {
        bail!("the range is longer than the limit of {MAX_RANGE}");
    }
    Ok(Object::View(View::Range, numbers))
}

fn joiner(args: Args) -> Result<Object> {
    let (separator, used) =
        (args.optional("sep")?.map_or_else(|| Ok(", ".into()), |sep| sep.to_text())?, Cell::new(false));
    Ok(Object::function(move |args| {
        args.none().map(|()| if used.replace(true) { separator.clone() } else { "".into() }.into())
    }))
}

#[derive(Clone)]
struct Cycler {
    items: List,
    position: Rc<Cell<usize>>,
}

fn cycler(args: Args) -> Result<Object> {
    let items = List::from(args.rest()?);
    if items.is_empty() {
        bail!("cycler() needs at least one item");
    }
    Ok(Object::native(Cycler { items, position: Rc::default() }))
}

impl Native for Cycler {
    fn kind(&self) -> &'static str {
        "a cycler"
    }

    fn attribute(&self, name: &str) -> Option<Object> {
        let Self { items, position } = self.clone();
        match name {
            "current" => items.get(position.get()),
            "next" => Some(Object::function(move |args| {
                args.none().map(|()| items.get(position.replace((position.get() + 1) % items.len())).into())
            })),
            "reset" => Some(Object::function(move |args| args.none().map(|()| position.set(0)).map(|()| Object::None))),
            _ => None,
        }
    }
}

//! Filters that pick from, order or regroup a sequence.

use std::cmp::Ordering;

use super::{Table, attribute_of};
use crate::error::bail;
use crate::limits::{Walk, check_items};
use crate::object::{Optional, sort_by_key};
use crate::{Args, Aspect, Object, Result, View};

pub(super) const FILTERS: &Table = &[
    ("length", length),
    ("count", length),
    ("list", |value, args| args.none().and_then(|()| value.items()).map(Object::from)),
    ("first", first),
    ("last", last),
    ("reverse", reverse),
    ("min", |value, args| extreme(value, args, Ordering::Less)),
    ("max", |value, args| extreme(value, args, Ordering::Greater)),
    ("sort", sort),
    ("dictsort", dictsort),
    ("sorted_ignorecase", sort_ignoring_case),
    ("groupby", group_by),
    ("batch", batch),
    ("slice", slice),
    ("flatten", flatten),
    ("sequence", sequence),
    ("is_list", |value, args| args.none().map(|()| matches!(value, Object::List(_)).into())),
    ("is_iter", |value, args| args.none().and(value.defined()).map(|value| is_collection(value).into())),
    ("exactly_n_true", |value, args| has_true_items(value, args.optional("amount")?.count_or(1)?)),
    ("exactly_one_true", |value, args| args.none().and(has_true_items(value, 1))),
    ("substring_in_list", is_substring_in_list),
];

fn length(value: &Object, args: Args) -> Result<Object> {
    args.none().and(value.length()).map(Object::from)
}

pub(super) fn or_empty(item: Option<Object>, which: &'static str) -> Object {
    item.unwrap_or_else(|| Object::undefined(move || format!("an empty sequence has no {which} item")))
}

fn first(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    let item = match value {
        Object::List(list) => list.get(0),
        Object::View(View::Generator, list) => list.edit(|items| (!items.is_empty()).then(|| items.remove(0))),
        _ => value.items()?.into_iter().next(),
    };
    Ok(or_empty(item, "first"))
}

fn last(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    let item = if let Object::List(list) = value { list.borrow().last().cloned() } else { value.items()?.pop() };
    Ok(or_empty(item, "last"))
}

fn reverse(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    Ok(match value {
        Object::Str(text) => text.chars().rev().collect::<String>().into(),
        Object::View(View::Generator | View::Set, _) => value.items()?.into_iter().rev().collect(),
        _ => Object::generator(value.items()?.into_iter().rev().collect()),
    })
}

fn extreme(value: &Object, args: Args, wanted: Ordering) -> Result<Object> {
    let mut items = args.none().and_then(|()| value.items())?.into_iter();
    let Some(first) = items.next() else { bail!("the sequence is empty") };
    items.try_fold(first, |best, item| Ok(if item.compare(&best)? == Some(wanted) { item } else { best }))
}

fn folded(key: Object, case_sensitive: bool) -> Object {
    key.as_str().filter(|_| !case_sensitive).map(|text| text.to_lowercase().into()).unwrap_or(key)
}

fn sort(value: &Object, args: Args) -> Result<Object> {
    let ([], [reverse, case_sensitive, attribute]) = args.bind([], ["reverse", "case_sensitive", "attribute"])?;
    let case_sensitive = case_sensitive.flag_or(false)?;
    let attributes = match attribute.given() {
        Some(Object::Str(names)) => names.split(',').map(|name| Some(name.into())).collect(),
        single => vec![single.cloned()],
    };
    // A list, even of one, so that equal items need no order: `[none, none]` sorts.
    let key = |item: &Object| {
        attributes.iter().map(|name| Ok(folded(attribute_of(item, name.as_ref(), None)?, case_sensitive))).collect()
    };
    sort_by_key(value.items()?, reverse.flag_or(false)?, key).map(Object::from)
}

fn dictsort(value: &Object, args: Args) -> Result<Object> {
    let ([], [case_sensitive, by, reverse]) = args.bind([], ["case_sensitive", "by", "reverse"])?;
    let position = match by.str_or("key")? {
        "key" => Object::Int(0),
        "value" => Object::Int(1),
        _ => bail!("'by' must be 'key' or 'value'"),
    };
    let key = |pair: &Object| Ok(folded(pair.item(&position)?, case_sensitive.flag_or(false)?));
    sort_by_key(value.need_dict()?.view(Aspect::Items), reverse.flag_or(false)?, key).map(Object::from)
}

fn sort_ignoring_case(value: &Object, args: Args) -> Result<Object> {
    args.none()?;
    sort_by_key(value.items()?, false, |item| Ok(item.need_str()?.to_lowercase().into())).map(Object::from)
}

fn group_by(value: &Object, args: Args) -> Result<Object> {
    let ([attribute], [default, case_sensitive]) = args.bind(["attribute"], ["default", "case_sensitive"])?;
    let label = |item: &Object| attribute_of(item, Some(&attribute), default.given());
    let key = |item: &Object| Ok(folded(label(item)?, case_sensitive.flag_or(false)?));
    let mut groups: Vec<(Object, Object, Vec<Object>)> = Vec::new();
    for item in sort_by_key(value.items()?, false, key)? {
        let item_key = key(&item)?;
        match groups.last_mut() {
            Some((group_key, _, members)) if group_key.equals(&item_key)? => members.push(item),
            _ => groups.push((item_key, label(&item)?, vec![item])),
        }
    }
    Ok(groups
        .into_iter()
        .map(|(_, label, members)| Object::View(View::Group, vec![label, members.into()].into()))
        .collect())
}

fn positive(count: &Object) -> Result<usize> {
    match count.need_count()? {
        0 => bail!("the count must be at least 1"),
        count => check_items(count).map(|()| count),
    }
}

fn padded(items: &[Object], length: usize, filler: &Option<Object>) -> Object {
    let mut items = items.to_vec();
    if let Some(filler) = filler.given() {
        items.resize(length, filler.clone());
    }
    items.into()
}

fn batch(value: &Object, args: Args) -> Result<Object> {
    let ([size], [filler]) = args.bind(["linecount"], ["fill_with"])?;
    let size = positive(&size)?;
    Ok(Object::generator(value.items()?.chunks(size).map(|chunk| padded(chunk, size, &filler)).collect()))
}

fn slice(value: &Object, args: Args) -> Result<Object> {
    let ([count], [filler]) = args.bind(["slices"], ["fill_with"])?;
    let (count, items) = (positive(&count)?, value.items()?);
    let (size, longer) = (items.len() / count, items.len() % count);
    let start = |column: usize| column * size + column.min(longer);
    let columns = (0..count).map(|column| padded(&items[start(column)..start(column + 1)], size + 1, &filler));
    crate::limits::collect(columns).map(Object::generator)
}

fn is_collection(value: &Object) -> bool {
    value.is_iterable() && value.as_str().is_none()
}

fn flatten(value: &Object, args: Args) -> Result<Object> {
    let ([], [levels, preserve_nulls]) = args.bind([], ["levels", "preserve_nulls"])?;
    let mut flat = Vec::new();
    flatten_into(&mut flat, value, levels.count_or(usize::MAX)?, preserve_nulls.flag_or(false)?, &mut Walk::default())?;
    Ok(flat.into())
}

fn flatten_into(
    flat: &mut Vec<Object>,
    value: &Object,
    levels: usize,
    keep_nulls: bool,
    walk: &mut Walk,
) -> Result<()> {
    let items = value.items()?;
    walk.descend(items.len(), |walk| {
        for item in items {
            if levels > 0 && is_collection(&item) {
                flatten_into(flat, &item, levels - 1, keep_nulls, walk)?;
            } else if keep_nulls || !(item.is_none() || matches!(item.as_str(), Some("None" | "null"))) {
                flat.push(item);
            }
        }
        Ok(())
    })
}

fn sequence(value: &Object, args: Args) -> Result<Object> {
    let is_one = matches!(value, Object::List(_) | Object::Tuple(_) | Object::Dict(_) | Object::View(View::Set, _));
    args.none().map(|()| if is_one { value.clone() } else { vec![value.clone()].into() })
}

fn has_true_items(value: &Object, wanted: usize) -> Result<Object> {
    let count = value.items()?.iter().map(|item| item.is_truthy().map(usize::from)).sum::<Result<usize>>()?;
    Ok((count == wanted).into())
}

fn is_substring_in_list(value: &Object, args: Args) -> Result<Object> {
    let candidates = args.one("list_to_search")?.items()?;
    candidates.iter().try_fold(false, |found, candidate| Ok(found || candidate.contains(value)?)).map(Object::from)
}

//! Salt's set operations, which keep the order of lists, and its filters from Python's `itertools`.

use super::Table;
use crate::limits::{check_items, collect};
use crate::object::{Optional, Seen};
use crate::{Args, Aspect, Dict, Object, Result, View};

pub(super) const FILTERS: &Table = &[
    ("unique", |value, args| args.none().and_then(|()| combine(value, &Object::tuple([]), |_, _| true))),
    ("union", |value, args| combine(value, &args.one("lst2")?, |_, _| true)),
    ("intersect", |value, args| combine(value, &args.one("lst2")?, |left, right| left && right)),
    ("difference", |value, args| combine(value, &args.one("lst2")?, |_, right| !right)),
    ("symmetric_difference", |value, args| combine(value, &args.one("lst2")?, |left, right| left != right)),
    ("compare_lists", compare_lists),
    ("zip", |value, args| zip(&columns(value, args)?, Iterator::min, &Object::None)),
    ("zip_longest", zip_longest),
    ("compress", compress),
    ("product", product),
    ("permutations", permutations),
    ("combinations", |value, args| combinations(value, args, 1)),
    ("combinations_with_replacement", |value, args| combinations(value, args, 0)),
];

/// The distinct items of both sides for which `keeps` holds, given whether each side has the item.
fn combine(left: &Object, right: &Object, keeps: fn(bool, bool) -> bool) -> Result<Object> {
    let (left_items, right_items) = (left.items()?, right.items()?);
    let (in_left, in_right, seen) = (Seen::of(&left_items)?, Seen::of(&right_items)?, Seen::default());
    let mut kept = Vec::new();
    for item in left_items.into_iter().chain(right_items) {
        if keeps(in_left.contains(&item)?, in_right.contains(&item)?) && seen.insert(&item)? {
            kept.push(item);
        }
    }
    // Salt gives a set when it is given only what Python can hash.
    let is_hashable = |side| {
        !matches!(
            side,
            &(Object::List(_)
                | Object::Dict(_)
                | Object::DictView(Aspect::Keys | Aspect::Items, _)
                | Object::View(View::Set, _))
        )
    };
    Ok(if is_hashable(left) && is_hashable(right) { Object::View(View::Set, kept.into()) } else { kept.into() })
}

fn compare_lists(old: &Object, args: Args) -> Result<Object> {
    let (old, new, changes) = (old.items()?, args.one("new")?.items()?, Dict::default());
    for (label, side, other) in [("new", &new, &old), ("old", &old, &new)] {
        let other = Seen::of(other)?;
        let only_here =
            side.iter().filter_map(|item| other.contains(item).map(|found| (!found).then(|| item.clone())).transpose());
        let only_here = only_here.collect::<Result<Vec<_>>>()?;
        if !only_here.is_empty() {
            changes.set(label, only_here);
        }
    }
    Ok(changes.into())
}

fn columns(value: &Object, args: Args) -> Result<Vec<Vec<Object>>> {
    let mut total = 0;
    let column = |source: &Object| {
        let items = source.items()?;
        total += items.len();
        check_items(total).map(|()| items)
    };
    std::iter::once(value).chain(&args.rest()?).map(column).collect()
}

fn zip(
    columns: &[Vec<Object>],
    pick: fn(std::vec::IntoIter<usize>) -> Option<usize>,
    filler: &Object,
) -> Result<Object> {
    let length = pick(columns.iter().map(Vec::len).collect::<Vec<_>>().into_iter()).unwrap_or(0);
    let row = |index| Object::tuple(columns.iter().map(|column| column.get(index).unwrap_or(filler).clone()));
    collect((0..length).map(row)).map(Object::generator)
}

fn zip_longest(value: &Object, mut args: Args) -> Result<Object> {
    let filler = args.take("fillvalue").unwrap_or_default();
    zip(&columns(value, args)?, Iterator::max, &filler)
}

fn compress(value: &Object, args: Args) -> Result<Object> {
    let pairs = value.items()?.into_iter().zip(args.one("selectors")?.items()?);
    let kept = pairs.filter_map(|(item, selector)| selector.is_truthy().map(|keep| keep.then_some(item)).transpose());
    kept.collect::<Result<_>>().map(Object::generator)
}

/// Every row of `width` positions, in order, where `choices` gives the positions that may follow a row's start.
fn rows(
    width: usize,
    choices: impl Fn(&[usize]) -> Vec<usize>,
    item: impl Fn(usize, usize) -> Object,
) -> Result<Object> {
    check_items(width)?;
    let (mut rows, mut work) = (vec![Vec::new()], 0);
    for _ in 0..width {
        let mut longer = Vec::new();
        for row in &rows {
            for choice in choices(row) {
                work += row.len() + 1;
                check_items(work)?;
                longer.push([row.as_slice(), &[choice]].concat());
            }
        }
        rows = longer;
    }
    let tuple = |row: Vec<usize>| Object::tuple(row.into_iter().enumerate().map(|(column, index)| item(column, index)));
    collect(rows.into_iter().map(tuple)).map(Object::generator)
}

fn product(value: &Object, mut args: Args) -> Result<Object> {
    let repeat = args.take("repeat").count_or(1)?;
    let columns = columns(value, args)?;
    let column = |number: usize| &columns[number % columns.len()];
    let choices = |row: &[usize]| (0..column(row.len()).len()).collect();
    rows(columns.len().saturating_mul(repeat), choices, |number, index| column(number)[index].clone())
}

fn permutations(value: &Object, args: Args) -> Result<Object> {
    let items = value.items()?;
    let unused = |row: &[usize]| (0..items.len()).filter(|index| !row.contains(index)).collect();
    rows(args.optional("r")?.count_or(items.len())?, unused, |_, index| items[index].clone())
}

/// Each item comes at least `gap` places after the one before it.
fn combinations(value: &Object, args: Args, gap: usize) -> Result<Object> {
    let (items, width) = (value.items()?, args.one("r")?.need_count()?);
    // Leaving room for the rest of the row spares building rows that cannot be finished.
    let end = |row: &[usize]| items.len().saturating_sub(gap * (width - row.len() - 1));
    rows(width, |row| (row.last().map_or(0, |last| last + gap)..end(row)).collect(), |_, index| items[index].clone())
}

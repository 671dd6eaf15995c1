//! Python's `==`, `<`, `in` and `is`, and sorting by them.

use std::cmp::Ordering;
use std::rc::Rc;

use super::truncate;
use crate::error::bail;
use crate::limits::Walk;
use crate::{Aspect, Dict, List, Object, Result, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    pub(crate) fn holds(self, left: &Object, right: &Object) -> Result<bool> {
        let ordered = |wanted: fn(Ordering) -> bool| Ok(left.compare(right)?.is_some_and(wanted));
        match self {
            Self::Equal => left.equals(right),
            Self::NotEqual => left.equals(right).map(|equal| !equal),
            Self::Less => ordered(Ordering::is_lt),
            Self::LessOrEqual => ordered(Ordering::is_le),
            Self::Greater => ordered(Ordering::is_gt),
            Self::GreaterOrEqual => ordered(Ordering::is_ge),
            Self::In => right.contains(left),
            Self::NotIn => right.contains(left).map(|found| !found),
        }
    }
}

impl Object {
    /// Python's `==`.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        equal(self, other, &mut Walk::default())
    }

    /// Python's order. It is `None` for a NaN, and fails for unlike types.
    pub(crate) fn compare(&self, other: &Self) -> Result<Option<Ordering>> {
        order(self, other, &mut Walk::default())
    }

    /// Python's `is`, as if every scalar were interned.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        use Object::*;
        match (self, other) {
            (None, None) => true,
            (Bool(left), Bool(right)) => left == right,
            (Int(left), Int(right)) => left == right,
            (Float(left), Float(right)) => left.to_bits() == right.to_bits(),
            (Str(left), Str(right)) | (Bytes(left), Bytes(right)) => left == right,
            (List(left) | Tuple(left) | View(_, left), List(right) | Tuple(right) | View(_, right)) => {
                left.address() == right.address()
            }
            (Dict(left), Dict(right)) | (Namespace(left), Namespace(right)) => left.address() == right.address(),
            (Native(left), Native(right)) => Rc::ptr_eq(left, right),
            (Runtime(left), Runtime(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }

    /// Python's `item in self`.
    pub fn contains(&self, item: &Self) -> Result<bool> {
        match (self, item) {
            (Self::Undefined(undefined), _) => undefined.tolerate().map(|()| false),
            (Self::Str(text), Self::Str(part)) | (Self::Bytes(text), Self::Bytes(part)) => Ok(text.contains(&**part)),
            (Self::Str(_), _) => Err(item.expected("a string to look for in a string")),
            (Self::List(list) | Self::Tuple(list) | Self::View(_, list), _) => Ok(list.find(item)?.is_some()),
            (Self::Dict(dict) | Self::DictView(Aspect::Keys, dict), _) => Ok(dict.find(item)?.is_some()),
            (Self::DictView(aspect, dict), _) => Ok(List::from(dict.view(*aspect)).find(item)?.is_some()),
            (Self::Native(native), _) => Ok(native.attribute(item.need_str()?).is_some()),
            _ => Err(self.expected("a string, a list or a dict after 'in'")),
        }
    }
}

impl List {
    /// The position of the first item that equals `wanted`.
    pub(crate) fn find(&self, wanted: &Object) -> Result<Option<usize>> {
        for (index, item) in self.borrow().iter().enumerate() {
            if item.equals(wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

fn equal(left: &Object, right: &Object, walk: &mut Walk) -> Result<bool> {
    use Object::{Tuple, Undefined};
    match (left, right) {
        (Object::Str(left), Object::Str(right)) => Ok(left == right),
        (Undefined(left), Undefined(right)) => left.tolerate().and(right.tolerate()).map(|()| true),
        (Undefined(undefined), _) | (_, Undefined(undefined)) => undefined.tolerate().map(|()| false),
        (Object::Int(_) | Object::Bool(_) | Object::Float(_), _) => Ok(numeric(left, right) == Some(Ordering::Equal)),
        _ if left.is_same(right) => Ok(true),
        (Object::List(left), Object::List(right))
        | (Object::View(View::Range, left), Object::View(View::Range, right))
        | (Tuple(left) | Object::View(View::Group, left), Tuple(right) | Object::View(View::Group, right)) => {
            Ok(left.len() == right.len() && first_difference(left, right, walk)?.is_none())
        }
        (
            Object::View(View::Set, _) | Object::DictView(Aspect::Keys, _),
            Object::View(View::Set, _) | Object::DictView(Aspect::Keys, _),
        ) => {
            let keys = |set: &Object| {
                let keys = Dict::default();
                set.items()?.into_iter().try_for_each(|item| keys.insert(item, Object::None)).map(|()| keys.into())
            };
            equal(&keys(left)?, &keys(right)?, walk)
        }
        (Object::Dict(left), Object::Dict(right))
        | (Object::DictView(Aspect::Items, left), Object::DictView(Aspect::Items, right))
            if left.len() == right.len() =>
        {
            walk.descend(left.len(), |walk| {
                all(&left.entries(), |(key, value)| {
                    right.get(key).map_or(Ok(false), |other| equal(value, &other, walk))
                })
            })
        }
        _ => Ok(false),
    }
}

fn all<T>(items: &[T], mut holds: impl FnMut(&T) -> Result<bool>) -> Result<bool> {
    items.iter().try_fold(true, |so_far, item| Ok(so_far && holds(item)?))
}

fn first_difference(left: &List, right: &List, walk: &mut Walk) -> Result<Option<(Object, Object)>> {
    walk.descend(left.len(), |walk| {
        for (left, right) in left.borrow().iter().zip(right.borrow().iter()) {
            if !left.is_same(right) && !equal(left, right, walk)? {
                return Ok(Some((left.clone(), right.clone())));
            }
        }
        Ok(None)
    })
}

fn numeric(left: &Object, right: &Object) -> Option<Ordering> {
    // Large integers that round to the same float are told apart by their exact values.
    let exact = |number: &Object| number.as_int().or_else(|| truncate(number.as_number()?).ok());
    Some(left.as_number()?.partial_cmp(&right.as_number()?)?.then_with(|| exact(left).cmp(&exact(right))))
}

fn order(left: &Object, right: &Object, walk: &mut Walk) -> Result<Option<Ordering>> {
    match (left.defined()?, right.defined()?) {
        (Object::Str(left), Object::Str(right)) | (Object::Bytes(left), Object::Bytes(right)) => {
            Ok(Some(str::cmp(left, right)))
        }
        (Object::List(left), Object::List(right)) | (Object::Tuple(left), Object::Tuple(right)) => {
            match first_difference(left, right, walk)? {
                Some((left, right)) => walk.descend(1, |walk| order(&left, &right, walk)),
                None => Ok(Some(left.len().cmp(&right.len()))),
            }
        }
        _ if left.as_number().is_some() && right.as_number().is_some() => Ok(numeric(left, right)),
        _ => bail!("cannot compare {} with {}", left.kind(), right.kind()),
    }
}

/// Python's stable `sorted(items, key=key, reverse=reverse)`.
pub(crate) fn sort_by_key(
    items: Vec<Object>,
    reverse: bool,
    key: impl Fn(&Object) -> Result<Object>,
) -> Result<Vec<Object>> {
    let keyed = items.into_iter().map(|item| crate::limits::check_memory().and(key(&item)).map(|key| (key, item)));
    let goes_first = if reverse { Ordering::Greater } else { Ordering::Less };
    let sorted = merge_sort(keyed.collect::<Result<_>>()?, goes_first)?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

/// The standard sort can neither fail nor stand an order that is not total.
fn merge_sort(mut items: Vec<(Object, Object)>, goes_first: Ordering) -> Result<Vec<(Object, Object)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut later = merge_sort(items.split_off(items.len() / 2), goes_first)?.into_iter().peekable();
    for earlier in merge_sort(items, goes_first)? {
        while let Some((key, _)) = later.peek()
            && key.compare(&earlier.0)? == Some(goes_first)
        {
            merged.extend(later.next());
        }
        merged.push(earlier);
    }
    merged.extend(later);
    Ok(merged)
}

/// A set of any objects: hashed where they allow it, and searched where they do not.
#[derive(Default)]
pub(crate) struct Seen {
    hashed: Dict,
    others: List,
}

impl Seen {
    pub(crate) fn of(items: &[Object]) -> Result<Self> {
        let seen = Self::default();
        items.iter().try_for_each(|item| seen.insert(item).map(drop))?;
        Ok(seen)
    }

    pub(crate) fn contains(&self, item: &Object) -> Result<bool> {
        self.hashed
            .find(item)
            .map_or_else(|_| self.others.find(item.defined()?).map(|at| at.is_some()), |x| Ok(x.is_some()))
    }

    /// Whether `item` is new.
    pub(crate) fn insert(&self, item: &Object) -> Result<bool> {
        let is_new = !self.contains(item)?;
        if is_new && self.hashed.insert(item.clone(), Object::None).is_err() {
            self.others.extend([item.clone()])?;
        }
        Ok(is_new)
    }
}

//! Attributes, items and slices.

use crate::error::bail;
use crate::{Object, Result, Text, View, methods};

/// Python's `[start:stop:step]`.
pub(crate) struct Slice {
    pub start: Option<i128>,
    pub stop: Option<i128>,
    pub step: Option<i128>,
}

impl Object {
    /// `object.name`: a method or an attribute, or else an item.
    pub(crate) fn attribute(&self, name: &Text) -> Result<Self> {
        let found = self.defined()?.own_attribute(name).or_else(|| self.as_dict()?.get_str(name));
        Ok(found.unwrap_or_else(|| self.missing(name.clone().into())))
    }

    /// `object[key]`: an item, or else a method or an attribute.
    pub(crate) fn item(&self, key: &Self) -> Result<Self> {
        if let Self::Undefined(undefined) = key {
            return self.defined().and(undefined.tolerate()).map(|()| key.clone());
        }
        let found = self.defined()?.own_item(key).or_else(|| self.own_attribute(key.as_str()?));
        Ok(found.unwrap_or_else(|| self.missing(key.clone())))
    }

    pub(crate) fn own_attribute(&self, name: &str) -> Option<Self> {
        match (self, name) {
            (Self::Namespace(dict), _) => dict.get_str(name),
            (Self::Native(native), _) => native.attribute(name),
            (Self::Runtime(runtime), _) => runtime.attribute(name),
            (Self::View(View::Group, pair), "grouper") => pair.get(0),
            (Self::View(View::Group, pair), "list") => pair.get(1),
            _ => methods::bind(self, name),
        }
    }

    fn own_item(&self, key: &Self) -> Option<Self> {
        let char_at = |text: &str| text.chars().nth(position(key.as_int()?, text.chars().count())?);
        match self {
            Self::Dict(dict) => dict.get(key),
            Self::List(list) | Self::Tuple(list) | Self::View(View::Range | View::Group, list) => {
                list.get(position(key.as_int()?, list.len())?)
            }
            Self::Str(text) => char_at(text).map(Self::from),
            Self::Bytes(bytes) => char_at(bytes).map(|byte| Self::from(byte as usize)),
            _ => None,
        }
    }

    pub(crate) fn slice(&self, slice: &Slice) -> Result<Self> {
        let of_text =
            |text: &str| -> Result<Text> { Ok(slice.apply::<_, String>(&text.chars().collect::<Vec<_>>())?.into()) };
        Ok(match self {
            Self::Str(text) => Self::Str(of_text(text)?.with_markup(text.is_markup())),
            Self::Bytes(bytes) => Self::Bytes(of_text(bytes)?),
            Self::List(list) => Self::List(slice.apply(&list.borrow())?),
            Self::Tuple(list) | Self::View(View::Group, list) => Self::Tuple(slice.apply(&list.borrow())?),
            Self::View(View::Range, list) => Self::View(View::Range, slice.apply(&list.borrow())?),
            _ => return Err(self.expected("a string or a list to slice")),
        })
    }
}

/// Where Python's `index`, which counts from the end if negative, falls in a sequence of `length`.
pub(crate) fn position(index: i128, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i128 } else { index };
    usize::try_from(index).ok().filter(|index| *index < length)
}

impl Slice {
    fn apply<T: Clone, C: FromIterator<T>>(&self, items: &[T]) -> Result<C> {
        let (length, step) = (items.len() as i128, self.step.unwrap_or(1));
        if step == 0 {
            bail!("the step of a slice cannot be zero");
        }
        let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
        // Going backwards, the range that is covered lies one further along at both ends.
        let shift = i128::from(step < 0);
        let bound =
            |index: i128| (if index < 0 { index + length } else { index }).saturating_add(shift).clamp(0, length);
        let (low, high) = if step > 0 { (self.start, self.stop) } else { (self.stop, self.start) };
        let covered = items.get(low.map_or(0, bound) as usize..high.map_or(length, bound) as usize).unwrap_or_default();
        Ok(match step > 0 {
            true => covered.iter().step_by(stride).cloned().collect(),
            false => covered.iter().rev().step_by(stride).cloned().collect(),
        })
    }
}

use std::hash::{Hash, Hasher};

use brine_value::Value;

use super::truncate;
use crate::error::bail;
use crate::limits::Walk;
use crate::{Object, Result, Text};

/// An object that can be a dict's key: immutable, and small enough to hash and compare freely.
#[derive(Clone)]
pub(super) struct Key(Object);

impl Key {
    pub(super) fn new(object: Object) -> Result<Self> {
        check(&object, &mut Walk::default())?;
        Ok(Self(object))
    }

    pub(super) fn object(&self) -> &Object {
        &self.0
    }
}

fn check(object: &Object, walk: &mut Walk) -> Result<()> {
    match object {
        Object::Undefined(undefined) => undefined.tolerate(),
        Object::None | Object::Bool(_) | Object::Int(_) | Object::Float(_) | Object::Str(_) | Object::Bytes(_) => {
            Ok(())
        }
        Object::Tuple(list) => {
            walk.descend(list.len(), |walk| list.borrow().iter().try_for_each(|item| check(item, walk)))
        }
        _ => bail!("{} cannot be the key of a dict", object.kind()),
    }
}

impl From<Text> for Key {
    fn from(text: Text) -> Self {
        Self(Object::Str(text))
    }
}

/// Plain data allows any key: a list becomes a tuple, and a mapping its text.
impl From<&Value> for Key {
    fn from(value: &Value) -> Self {
        Self(match value {
            Value::List(items) => Object::tuple(items.iter().map(|item| Self::from(item).0)),
            Value::Map(_) => value.to_string().into(),
            scalar => scalar.into(),
        })
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_same(&other.0) || self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash(&self.0, state);
    }
}

/// `1`, `1.0` and `True` are one key, and a string hashes as a `str` does.
fn hash(object: &Object, state: &mut impl Hasher) {
    match object {
        Object::Str(text) | Object::Bytes(text) => str::hash(text, state),
        Object::Float(number) if number.fract() != 0.0 => number.to_bits().hash(state),
        Object::Float(number) => truncate(*number).ok().hash(state),
        Object::Tuple(list) => list.borrow().iter().for_each(|item| hash(item, state)),
        other => other.as_int().hash(state),
    }
}

impl indexmap::Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        key.0.as_str() == Some(self)
    }
}

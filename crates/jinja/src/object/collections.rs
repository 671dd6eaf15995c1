use std::cell::Ref;

use indexmap::IndexMap;

use super::key::Key;
use super::shared::{Contents, Shared};
use crate::{Object, Result, Text, limits};

/// Python's `list`. Clones share their items.
#[derive(Clone)]
pub struct List(Shared<Vec<Object>>);

impl Contents for Vec<Object> {
    fn footprint(&self) -> usize {
        self.capacity() * size_of::<Object>()
    }
}

impl List {
    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<Object> {
        self.borrow().get(index).cloned()
    }

    pub fn to_vec(&self) -> Vec<Object> {
        self.borrow().clone()
    }

    pub fn extend(&self, items: impl IntoIterator<Item = Object, IntoIter: ExactSizeIterator>) -> Result<()> {
        let items = items.into_iter();
        limits::check_items(self.len() + items.len())?;
        self.edit(|list| list.extend(items));
        Ok(())
    }

    pub(crate) fn borrow(&self) -> Ref<'_, Vec<Object>> {
        self.0.borrow()
    }

    /// `change` must not read any collection: it could be this one.
    pub(crate) fn edit<R>(&self, change: impl FnOnce(&mut Vec<Object>) -> R) -> R {
        self.0.edit(change)
    }

    pub(super) fn address(&self) -> usize {
        self.0.address()
    }
}

impl Default for List {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<Object>> for List {
    fn from(items: Vec<Object>) -> Self {
        Self(Shared::new(items))
    }
}

impl FromIterator<Object> for List {
    fn from_iter<I: IntoIterator<Item = Object>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

type Entries = IndexMap<Key, Object, foldhash::fast::RandomState>;

/// Python's `dict`, in the order of insertion. Clones share their entries.
#[derive(Clone)]
pub struct Dict {
    entries: Shared<Entries>,
    /// Whether it is Salt's `odict`, whose keys the `yaml` filter does not sort.
    pub(crate) keeps_order: bool,
}

/// Which part of each entry a view of a dict shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Keys,
    Values,
    Items,
}

impl Contents for Entries {
    fn footprint(&self) -> usize {
        self.capacity() * 3 * size_of::<Object>()
    }
}

impl Dict {
    pub fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The entry under `key`. What cannot be a key has none.
    pub fn get(&self, key: &Object) -> Option<Object> {
        self.find(key).ok()?
    }

    /// Like [`Dict::get`], but fails on what cannot be a key.
    pub(crate) fn find(&self, key: &Object) -> Result<Option<Object>> {
        match key {
            Object::Str(text) => Ok(self.get_str(text)),
            _ => Key::new(key.clone()).map(|key| self.entries.borrow().get(&key).cloned()),
        }
    }

    pub fn get_str(&self, key: &str) -> Option<Object> {
        self.entries.borrow().get(key).cloned()
    }

    /// Sets an entry. It fails if `key` is a list or something else that cannot be a key.
    pub fn insert(&self, key: Object, value: Object) -> Result<()> {
        let key = Key::new(key)?;
        self.entries.edit(|entries| entries.insert(key, value));
        Ok(())
    }

    pub fn set(&self, key: impl Into<Text>, value: impl Into<Object>) {
        let (key, value) = (Key::from(key.into()), value.into());
        self.entries.edit(|entries| entries.insert(key, value));
    }

    pub fn remove(&self, key: &Object) -> Result<Option<Object>> {
        let key = Key::new(key.clone())?;
        Ok(self.entries.edit(|entries| entries.shift_remove(&key)))
    }

    pub fn keys(&self) -> Vec<Object> {
        self.view(Aspect::Keys)
    }

    pub fn entries(&self) -> Vec<(Object, Object)> {
        self.entries.borrow().iter().map(|(key, value)| (key.object().clone(), value.clone())).collect()
    }

    /// A new dict that shares this one's values.
    pub fn copy(&self) -> Self {
        Self { entries: Shared::new(self.entries.borrow().clone()), ..*self }
    }

    /// Python's `update`, from a dict or from a list of pairs.
    pub fn update(&self, source: &Object) -> Result<()> {
        if let Object::Dict(other) = source {
            return other.entries().into_iter().try_for_each(|(key, value)| self.insert(key, value));
        }
        if !source.is_iterable() {
            return Err(source.expected("a dict or a list of pairs"));
        }
        source.items()?.iter().try_for_each(|pair| match <[Object; 2]>::try_from(pair.items()?) {
            Ok([key, value]) => self.insert(key, value),
            Err(_) => Err(pair.expected("a pair of key and value")),
        })
    }

    /// The key, the value or the `(key, value)` tuple of the entry at `index`.
    pub(crate) fn at(&self, aspect: Aspect, index: usize) -> Option<Object> {
        self.entries.borrow().get_index(index).map(|(key, value)| match aspect {
            Aspect::Keys => key.object().clone(),
            Aspect::Values => value.clone(),
            Aspect::Items => Object::tuple([key.object().clone(), value.clone()]),
        })
    }

    pub(crate) fn view(&self, aspect: Aspect) -> Vec<Object> {
        (0..).map_while(|index| self.at(aspect, index)).collect()
    }

    /// The keys that are strings.
    pub(crate) fn names(&self) -> Vec<String> {
        self.keys().iter().filter_map(|key| Some(key.as_str()?.to_owned())).collect()
    }

    pub(crate) fn pop_last(&self) -> Option<(Object, Object)> {
        self.entries.edit(Entries::pop).map(|(key, value)| (key.object().clone(), value))
    }

    pub(crate) fn clear(&self) {
        self.entries.edit(std::mem::take);
    }

    pub(super) fn from_keys(entries: impl Iterator<Item = (Key, Object)>) -> Self {
        Self { entries: Shared::new(entries.collect()), keeps_order: false }
    }

    pub(super) fn address(&self) -> usize {
        self.entries.address()
    }
}

impl Default for Dict {
    fn default() -> Self {
        Self::from_keys(std::iter::empty())
    }
}

impl<K: Into<Text>> FromIterator<(K, Object)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, Object)>>(entries: I) -> Self {
        Self::from_keys(entries.into_iter().map(|(key, value)| (key.into().into(), value)))
    }
}

//! The grains, the pillar and the options as live objects.

use std::cell::OnceCell;
use std::sync::Arc;

use brine_jinja::{Dict, Object, nested};
use brine_value::{Map, Value, argument};

/// The keys that lead into nested data.
#[derive(Default)]
pub struct KeyPath(Vec<String>);

impl KeyPath {
    /// From `a:b:c`, or from a list of keys.
    pub fn new(key: &Value, delimiter: &str) -> Self {
        Self(match key {
            Value::List(steps) => steps.iter().map(Value::to_string).collect(),
            Value::Str(path) if !delimiter.is_empty() => path.split(delimiter).map(str::to_owned).collect(),
            single => vec![single.to_string()],
        })
    }

    pub fn find_in(&self, data: Object) -> Option<Object> {
        follow(data, &self.0)
    }

    /// The first key alone, and the path from there on.
    pub fn split_first(&self) -> (Self, Self) {
        let (first, rest) = self.0.split_at(self.0.len().min(1));
        (Self(first.to_vec()), Self(rest.to_vec()))
    }
}

fn follow(data: Object, steps: &[String]) -> Option<Object> {
    steps.iter().try_fold(data, |parent, step| nested::traverse(&parent, step, ""))
}

/// A mapping whose entries come alive when first read, so that a look-up in a large pillar converts one of them.
pub struct Root {
    plain: Arc<Map>,
    entries: Vec<OnceCell<Object>>,
    whole: OnceCell<Dict>,
}

impl Root {
    pub fn new(plain: Arc<Map>) -> Self {
        Self { entries: vec![OnceCell::new(); plain.len()], plain, whole: OnceCell::new() }
    }

    pub fn whole(&self) -> Dict {
        let build = || {
            let whole = Dict::default();
            for (position, key) in self.plain.keys().enumerate() {
                // Only a list or a mapping is refused as a key, and no reader of data lets one through.
                whole.insert(key.into(), self.entry(position).unwrap_or_default()).ok();
            }
            whole
        };
        self.whole.get_or_init(build).clone()
    }

    pub fn find(&self, path: &KeyPath) -> Option<Object> {
        // Once a template has the whole, it may have added or removed entries.
        let (None, Some((first, rest))) = (self.whole.get(), path.0.split_first()) else {
            return path.find_in(self.whole().into());
        };
        let position =
            self.plain.get_index_of(first.as_str()).or_else(|| self.plain.get_index_of(&argument::parse(first)));
        follow(self.entry(position?)?, rest)
    }

    fn entry(&self, position: usize) -> Option<Object> {
        let (_, value) = self.plain.get_index(position)?;
        Some(self.entries.get(position)?.get_or_init(|| value.into()).clone())
    }
}

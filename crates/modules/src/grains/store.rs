//! Setting grains. They are kept in the static grains file, each under its top key.

use brine_functions::{Context, Result, fail};
use brine_system::Writer;
use brine_value::{MAX_DEPTH, Map, Value, lookup, map, yaml};

use super::STATIC_GRAINS_FILE;
use crate::shared::effect::Effect;
use crate::shared::settings::{self, Rewrite};

/// Returns the grains in the static grains file.
pub fn stored() -> Result<Map> {
    match yaml::load(&settings::read(STATIC_GRAINS_FILE)?) {
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(other) => fail!("{STATIC_GRAINS_FILE} holds {}, not a mapping", other.kind()),
        Err(cause) => fail!("cannot read {STATIC_GRAINS_FILE}: {cause}"),
    }
}

/// One grain, which may be nested, among the grains as they are now.
pub struct Grain {
    grains: Map,
    path: String,
    delimiter: String,
}

impl Grain {
    pub fn find(context: &Context, path: &str, delimiter: &str) -> Result<Self> {
        if delimiter.is_empty() || path.split(delimiter).count() > MAX_DEPTH {
            fail!("'{path}' with the delimiter '{delimiter}' is not a grain's name");
        }
        // A template's context does not see what its own earlier calls have set.
        let grains = Map::clone(&context.grains).into_iter().chain(stored()?).collect();
        Ok(Self { grains, path: path.to_owned(), delimiter: delimiter.to_owned() })
    }

    pub fn value(&self) -> Option<&Value> {
        lookup::find(&self.grains, &self.path, &self.delimiter)
    }

    /// Its items. `convert` makes a list of any other value, which is otherwise `None`.
    pub fn items(&self, convert: bool) -> Option<Vec<Value>> {
        match self.value() {
            None => Some(Vec::new()),
            Some(Value::List(items)) => Some(items.clone()),
            Some(Value::Null) => convert.then(Vec::new),
            Some(other) => convert.then(|| vec![other.clone()]),
        }
    }

    /// Gives it a value, or with `None` deletes it. Without `force`, no list or mapping is lost or takes a scalar's place.
    pub fn set(&self, value: Option<Value>, force: bool) -> Result<Update> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        if let Some(old) = self.value().filter(|old| !force && !old.is_null())
            && (is_nested(old) || value.as_ref().is_some_and(is_nested))
        {
            fail!(
                "The key '{}' exists, and it or the value is a dict or a list. Use 'force=True' to overwrite.",
                self.path
            );
        }
        let steps: Vec<_> = self.path.split(&self.delimiter).collect();
        let Some((top, below)) = steps.split_first() else { fail!("a grain needs a name") };
        let new = place(self.grains.get(*top).cloned(), below, value, force)?;
        Ok(Update(vec![((*top).into(), new)]))
    }
}

/// What `old` becomes with `value` at the path `steps` below it.
fn place(old: Option<Value>, steps: &[&str], value: Option<Value>, force: bool) -> Result<Option<Value>> {
    let Some((&key, below)) = steps.split_first() else { return Ok(value) };
    Ok(Some(match old {
        Some(Value::Map(mut entries)) => {
            match place(entries.get(key).cloned(), below, value, force)? {
                Some(new) => entries.insert(key, new),
                None => entries.remove(key),
            };
            entries.into()
        }
        Some(Value::List(mut items)) => {
            let position = items.iter().position(|item| item.as_str() == Some(key) || item.get(key).is_some());
            let new = place(position.map(|position| items.remove(position)), steps, value, force)?;
            items.insert(position.unwrap_or(items.len()), new.unwrap_or_default());
            items.into()
        }
        Some(scalar) if !force && !scalar.is_null() && scalar.as_str() != Some(key) => {
            fail!("The value '{scalar}' is in the way of the key '{key}'. Use 'force=True' to overwrite.")
        }
        _ => map! { key => place(None, below, value, force)? }.into(),
    }))
}

/// New values for top keys. `None` deletes one.
pub struct Update(pub Vec<(Value, Option<Value>)>);

impl Update {
    pub fn describe(&self) -> Map {
        self.0.iter().cloned().collect()
    }
}

impl Effect for Update {
    fn perform(self, writer: &Writer) -> Result<()> {
        let mut grains = stored()?;
        for (key, value) in self.0 {
            match value {
                Some(value) => grains.insert(key, value),
                None => grains.shift_remove(&key),
            };
        }
        Rewrite::new(STATIC_GRAINS_FILE, yaml::dump(&grains.into(), &yaml::Style::default())).perform(writer)?;
        writer.note_grains_change();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(path: &str, value: Option<Value>, force: bool) -> Result<String> {
        let grains = yaml::load("{a: {b: 1, c: [x, {y: 2}]}, s: text}").unwrap().as_map().unwrap().clone();
        let grain = Grain { grains, path: path.into(), delimiter: ":".into() };
        Ok(Value::from(grain.set(value, force)?.describe()).to_string())
    }

    #[test]
    fn a_nested_grain_keeps_its_neighbours() {
        assert_eq!(set("a:b", None, false).unwrap(), "{'a': {'c': ['x', {'y': 2}]}}");
        assert_eq!(set("a:c:x", Some(3.into()), false).unwrap(), "{'a': {'b': 1, 'c': [{'x': 3}, {'y': 2}]}}");
        assert_eq!(set("n:m", Some(3.into()), false).unwrap(), "{'n': {'m': 3}}");
    }

    #[test]
    fn only_force_changes_a_grains_shape() {
        for (path, value) in [("a", Value::from(1)), ("s", vec![1].into()), ("s:below", 1.into())] {
            assert!(set(path, Some(value.clone()), false).is_err() && set(path, Some(value), true).is_ok(), "{path}");
        }
    }
}

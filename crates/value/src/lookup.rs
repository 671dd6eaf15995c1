//! Salt's `a:b:c` paths into nested data.

use crate::{Map, Value, argument};

pub const DELIMITER: &str = ":";

/// The value at `path` under `map`.
pub fn find<'a>(map: &'a Map, path: &str, delimiter: &str) -> Option<&'a Value> {
    if delimiter.is_empty() {
        return entry(map, path);
    }
    let mut steps = path.split(delimiter);
    let first = entry(map, steps.next()?)?;
    steps.try_fold(first, child)
}

/// One step of a path. In a list, an entry of one of its mappings comes before a position.
pub fn child<'a>(parent: &'a Value, step: &str) -> Option<&'a Value> {
    match parent {
        Value::Map(map) => entry(map, step),
        Value::List(items) => {
            let position = step.trim().parse::<i64>().ok();
            let key = position.map_or_else(|| step.into(), Value::from);
            let embedded = items.iter().find_map(|item| item.as_map()?.get(&key));
            embedded.or_else(|| {
                let position = position?;
                let index = if position < 0 { position.checked_add_unsigned(items.len() as u64)? } else { position };
                items.get(usize::try_from(index).ok()?)
            })
        }
        _ => None,
    }
}

/// A path is text, so `80` has to find the key `80` as well as `'80'`.
fn entry<'a>(map: &'a Map, step: &str) -> Option<&'a Value> {
    map.get(step).or_else(|| map.get(&argument::parse(step)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    #[test]
    fn paths_cross_maps_and_lists() {
        let data = yaml::load("{a: {b: [{c: 1}, {e: 2}, x], 80: web, n: null}}").unwrap();
        let at = |path| find(data.as_map().unwrap(), path, DELIMITER).map(Value::to_string);
        for (path, wanted) in [("a:b:0:c", "1"), ("a:b:e", "2"), ("a:b:-1", "x"), ("a:80", "web"), ("a:n", "None")] {
            assert_eq!(at(path).as_deref(), Some(wanted), "{path}");
        }
        for path in ["z", "a:b:3", "a:b:-4", "a:80:x", ""] {
            assert_eq!(at(path), None, "{path}");
        }
    }
}

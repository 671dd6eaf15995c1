//! Laying one mapping over another.

use crate::{Map, Value};

/// What happens where both sides hold a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lists {
    #[default]
    Replace,
    /// Adds the items that the lower list does not already have.
    Append,
}

impl Lists {
    /// From Salt's `merge_lists` options.
    pub fn append_if(merge_lists: bool) -> Self {
        if merge_lists { Self::Append } else { Self::Replace }
    }
}

/// Lays `upper` over `lower`. Mappings merge at every depth; elsewhere `upper` wins.
pub fn recursive(lower: &mut Map, upper: Map, lists: Lists) {
    for (key, value) in upper {
        match (lower.get_mut(&key), value) {
            (Some(Value::Map(below)), Value::Map(above)) => recursive(below, above, lists),
            (Some(Value::List(below)), Value::List(mut above)) if lists == Lists::Append => {
                above.retain(|item| !below.contains(item));
                below.append(&mut above);
            }
            (_, value) => drop(lower.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    fn merged(lists: Lists) -> String {
        let load = |text| yaml::load(text).unwrap().as_map().unwrap().clone();
        let mut lower = load("{a: {x: 1, l: [1, 2]}, b: {y: 1}}");
        recursive(&mut lower, load("{c: 3, b: 2, a: {l: [2, 3]}}"), lists);
        Value::from(lower).to_string()
    }

    #[test]
    fn mappings_merge_and_keep_their_order() {
        assert_eq!(merged(Lists::Replace), "{'a': {'x': 1, 'l': [2, 3]}, 'b': 2, 'c': 3}");
        assert_eq!(merged(Lists::Append), "{'a': {'x': 1, 'l': [1, 2, 3]}, 'b': 2, 'c': 3}");
    }
}

//! Look-ups and merges in live data. Unlike their twins in `brine_value`, they share what they find and merge.

use brine_value::argument;
use brine_value::merge::Lists;

use crate::limits::{Walk, check_items};
use crate::object::position;
use crate::{Dict, Object, Result};

/// The object at Salt's `a:b:c` path under `root`.
pub fn traverse(root: &Object, path: &str, delimiter: &str) -> Option<Object> {
    if delimiter.is_empty() {
        return child(root, &path.into());
    }
    path.split(delimiter).try_fold(root.clone(), |parent, step| child(&parent, &step.into()))
}

/// One step of a path. In a list, an entry of one of its dicts comes before a position.
pub(crate) fn child(parent: &Object, step: &Object) -> Option<Object> {
    match parent {
        // A path is text, so `80` has to find the key `80` as well as `'80'`.
        Object::Dict(dict) => dict.get(step).or_else(|| dict.get(&argument::parse(step.as_str()?).into())),
        Object::List(list) => {
            let index = step.as_int().or_else(|| step.as_str()?.trim().parse().ok());
            let key = index.map_or_else(|| step.clone(), Object::Int);
            let embedded = list.borrow().iter().find_map(|item| item.as_dict()?.get(&key));
            embedded.or_else(|| list.get(position(index?, list.len())?))
        }
        _ => None,
    }
}

/// Lays `upper` over `lower`, in place. Dicts merge at every depth; elsewhere `upper` wins.
pub fn update(lower: &Dict, upper: &Dict, lists: Lists) -> Result<()> {
    update_within(lower, upper, lists, &mut Walk::default())
}

fn update_within(lower: &Dict, upper: &Dict, lists: Lists, walk: &mut Walk) -> Result<()> {
    walk.descend(upper.len(), |walk| {
        for (key, value) in upper.entries() {
            match (lower.get(&key), &value) {
                (Some(Object::Dict(below)), Object::Dict(above)) => update_within(&below, above, lists, walk)?,
                (Some(old @ Object::List(_)), Object::List(above)) if lists == Lists::Append => {
                    let mut merged = old.deep_copy()?.items()?;
                    check_items(merged.len() + above.len())?;
                    for item in above.to_vec() {
                        if !old.contains(&item)? {
                            merged.push(item);
                        }
                    }
                    lower.insert(key, merged.into())?;
                }
                _ => lower.insert(key, value)?,
            }
        }
        Ok(())
    })
}

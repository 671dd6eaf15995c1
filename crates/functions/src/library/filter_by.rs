//! Choosing an entry of a table by a grain, by the pillar or by a target.

use brine_jinja::{Dict, Object, nested};
use brine_value::lookup::DELIMITER;
use brine_value::merge::Lists;
use brine_value::{Value, glob};

use super::matching::is_targeted;
use crate::live::{FromObject, KeyPath, Rest, Root, live_arguments, live_functions};
use crate::render::Renderer;
use crate::target::Matcher;
use crate::{Error, Result, fail};

live_functions! {
    /// The entry of a table whose key matches a grain.
    "grains.filter_by" => by_grain, Reads;
    /// The entry of a table whose key matches a value in the pillar.
    "pillar.filter_by" => by_pillar, Reads, NeedsPillar;
    /// The first entry of a table whose key is a target that matches the host.
    "match.filter_by" => by_target, Reads, NeedsPillar;
    /// From pairs of a target and a value, the first value whose target matches; or else the last argument.
    "match.ifelse" => if_else, Reads, NeedsPillar;
}

live_arguments! {
    struct ByGrain {
        lookup_dict: Dict,
        grain: Value = "os_family",
        /// Laid over the entry.
        merge: Object = Object::None,
        /// The key of the entry to take if none matches.
        default: Object = "default",
        /// The key of an entry to lay the chosen one over.
        base: Object = Object::None,
    }

    struct ByPillar {
        lookup_dict: Dict,
        pillar: Value,
        /// Laid over the entry.
        merge: Object = Object::None,
        /// The key of the entry to take if none matches.
        default: Object = "default",
        /// The key of an entry to lay the chosen one over.
        base: Object = Object::None,
    }

    struct ByTarget {
        lookup: Dict,
        tgt_type: Matcher = "compound",
        minion_id: Option<String>,
        /// Laid over an entry that matches.
        merge: Object = Object::None,
        merge_lists: bool = false,
        /// The key of the entry to take if none matches.
        default: Object = "default",
    }

    struct IfElse {
        args: Rest,
        tgt_type: Matcher = "compound",
        minion_id: Option<String>,
        /// Laid over a value whose target matches.
        merge: Object = Object::None,
        merge_lists: bool = false,
    }
}

fn by_grain(renderer: &Renderer, args: ByGrain) -> Result<Object> {
    let entry = choose(&args.lookup_dict, renderer.grains(), &args.grain, &args.default)?;
    under(&args.merge, over_base(entry, &args.lookup_dict, &args.base)?, Lists::Replace)
}

fn by_pillar(renderer: &Renderer, args: ByPillar) -> Result<Object> {
    let entry = choose(&args.lookup_dict, renderer.pillar(), &args.pillar, &args.default)?;
    under(&args.merge, over_base(entry, &args.lookup_dict, &args.base)?, Lists::Replace)
}

/// Each item of a list is tried in turn. An entry that is `None` counts as no match.
fn choose(table: &Dict, data: &Root, key: &Value, default: &Object) -> Result<Object> {
    let candidates = match data.find(&KeyPath::new(key, DELIMITER)).map(|found| found.to_value()).transpose()? {
        Some(Value::List(items)) => items,
        other => other.into_iter().collect(),
    };
    let entries = table.entries().into_iter().map(|(key, entry)| Ok((key.to_value()?.to_string(), entry)));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    let first_match = |text: String| entries.iter().find(|(pattern, _)| glob::matches(pattern, &text));
    let chosen = candidates.iter().map(Value::to_string).filter_map(first_match).find(|(_, entry)| !entry.is_none());
    match chosen {
        Some((_, entry)) => Ok(entry.clone()),
        None if default.is_undefined() => Err(default.expected("a key").into()),
        None => Ok(table.get(default).unwrap_or_default()),
    }
}

fn over_base(entry: Object, table: &Dict, base: &Object) -> Result<Object> {
    let base = if base.is_truthy()? { table.get(base) } else { None };
    match (base, entry) {
        (Some(base), Object::None) => Ok(base),
        (Some(base @ Object::Dict(_)), entry) => {
            let merged = Dict::from_object(base.deep_copy()?)?;
            nested::update(&merged, &mapping(entry, "the entry cannot be laid over 'base'")?, Lists::Replace)?;
            Ok(merged.into())
        }
        (_, entry) => Ok(entry),
    }
}

/// As in Salt, this changes the table's own entry.
fn under(merge: &Object, entry: Object, lists: Lists) -> Result<Object> {
    if !merge.is_truthy()? {
        return Ok(entry);
    }
    let upper = mapping(merge.deep_copy()?, "the argument 'merge' is not valid")?;
    if entry.is_none() {
        return Ok(merge.clone());
    }
    nested::update(&mapping(entry.clone(), "'merge' cannot be laid over the entry")?, &upper, lists)?;
    Ok(entry)
}

fn mapping(object: Object, otherwise: &str) -> Result<Dict> {
    Dict::from_object(object).map_err(|cause| Error::during(otherwise, cause))
}

fn by_target(renderer: &Renderer, args: ByTarget) -> Result<Object> {
    for (target, entry) in args.lookup.entries() {
        let target = target.to_value()?;
        let is_default = args.default.as_str().is_some_and(|default| target.as_str() == Some(default));
        if !is_default && is_targeted(renderer.context(), args.tgt_type, &target, args.minion_id.as_deref())? {
            return under(&args.merge, entry, Lists::append_if(args.merge_lists));
        }
    }
    Ok(args.lookup.get(&args.default).unwrap_or_default())
}

fn if_else(renderer: &Renderer, args: IfElse) -> Result<Object> {
    let (pairs, [otherwise]) = args.args.0.as_chunks::<2>() else {
        fail!("it takes pairs of a target and a value, and then a default");
    };
    for [condition, value] in pairs {
        let holds = match condition.to_value()? {
            Value::Bool(holds) => holds,
            target => is_targeted(renderer.context(), args.tgt_type, &target, args.minion_id.as_deref())?,
        };
        if holds {
            return under(&args.merge, value.clone(), Lists::append_if(args.merge_lists));
        }
    }
    Ok(otherwise.clone())
}

//! Merging mappings, in place or into a copy.

use brine_jinja::{Dict, Object, nested};
use brine_value::merge::Lists;

use crate::live::{FromObject, live_arguments, live_functions};
use crate::render::Renderer;
use crate::{Result, fail};

live_functions! {
    /// Lays `src` over `dest`, at every depth.
    "defaults.merge" => defaults_merge, Bare;
    /// Lays each entry of `dest` over a copy of `defaults`.
    "defaults.update" => defaults_update, Bare;
    /// A copy that shares nothing with the original.
    "defaults.deepcopy" => |_, DeepCopy { source }| Ok(source.deep_copy()?), Bare;
    /// Lays `upd` over `dest`, in place.
    "slsutil.update" => update, Bare;
    /// A copy of `obj_a` with `obj_b` laid over it.
    "slsutil.merge" => merge, Bare;
    /// A list of mappings, each laid over those before it.
    "slsutil.merge_all" => merge_all, Bare;
}

live_arguments! {
    struct DefaultsMerge {
        dest: Object,
        src: Object,
        merge_lists: bool = false,
        in_place: bool = true,
        /// Takes `None` for an empty mapping.
        convert_none: bool = true,
    }

    struct DefaultsUpdate {
        dest: Object,
        defaults: Object,
        merge_lists: bool = true,
        in_place: bool = true,
        /// Takes `None` for an empty mapping.
        convert_none: bool = true,
    }

    struct DeepCopy {
        source: Object,
    }

    struct Update {
        dest: Dict,
        upd: Dict,
        recursive_update: bool = true,
        merge_lists: bool = false,
    }

    struct Merge {
        obj_a: Dict,
        obj_b: Dict,
        /// `smart`, `recurse`, `overwrite`, `aggregate`, `list` or `none`.
        strategy: String = "smart",
        /// `yamlex` makes `smart` mean `aggregate`.
        renderer: String = "yaml",
        merge_lists: bool = false,
    }

    struct MergeAll {
        lst: Object,
        /// As for `slsutil.merge`.
        strategy: String = "smart",
        /// As for `slsutil.merge`.
        renderer: String = "yaml",
        merge_lists: bool = false,
    }
}

#[derive(Clone, Copy)]
enum Strategy {
    Recurse(Lists),
    /// Replaces top-level entries, in the lower mapping too.
    Overwrite,
    /// Replaces top-level entries.
    Aggregate,
    /// Pairs the entries that both have.
    List,
}

impl Strategy {
    fn named(name: &str, renderer: &str, merge_lists: bool) -> Self {
        match name {
            "smart" if renderer.ends_with("yamlex") || renderer.starts_with("yamlex_") => Self::Aggregate,
            "smart" | "recurse" => Self::Recurse(Lists::append_if(merge_lists)),
            "none" => Self::Recurse(Lists::Replace),
            "overwrite" => Self::Overwrite,
            "aggregate" => Self::Aggregate,
            "list" => Self::List,
            _ => {
                tracing::warn!("there is no merging strategy {name:?}, so 'recurse' is used");
                Self::Recurse(Lists::Replace)
            }
        }
    }

    fn merge(self, lower: &Dict, upper: &Dict) -> Result<Dict> {
        let shared_keys =
            || upper.entries().into_iter().filter_map(|(key, above)| Some((lower.get(&key)?, above, key)));
        match self {
            Self::Recurse(lists) => {
                let merged = copy_of(lower)?;
                nested::update(&merged, upper, lists)?;
                Ok(merged)
            }
            Self::Overwrite => {
                shared_keys().try_for_each(|(_, above, key)| lower.insert(key, above))?;
                Self::Recurse(Lists::Replace).merge(lower, upper)
            }
            Self::Aggregate => {
                let merged = lower.copy();
                merged.update(&upper.clone().into())?;
                Ok(merged)
            }
            Self::List => {
                let merged = lower.copy();
                shared_keys().try_for_each(|(below, above, key)| merged.insert(key, vec![below, above].into()))?;
                Ok(merged)
            }
        }
    }
}

fn copy_of(dict: &Dict) -> Result<Dict> {
    Dict::from_object(Object::from(dict.clone()).deep_copy()?)
}

fn mapping(object: Object, convert_none: bool) -> Result<Dict> {
    if object.is_none() && convert_none { Ok(Dict::default()) } else { Dict::from_object(object) }
}

/// The mapping to write to: `dest` itself, or a copy.
fn destination(dest: Object, in_place: bool, convert_none: bool) -> Result<Dict> {
    match dest {
        Object::None if in_place => fail!("None cannot be changed in place; pass in_place=False"),
        dest if in_place => Dict::from_object(dest),
        dest => mapping(dest.deep_copy()?, convert_none),
    }
}

fn defaults_merge(_: &Renderer, args: DefaultsMerge) -> Result<Object> {
    let merged = destination(args.dest, args.in_place, args.convert_none)?;
    nested::update(&merged, &mapping(args.src, args.convert_none)?, Lists::append_if(args.merge_lists))?;
    Ok(merged.into())
}

fn defaults_update(_: &Renderer, args: DefaultsUpdate) -> Result<Object> {
    let entries = destination(args.dest, args.in_place, args.convert_none)?;
    let defaults = mapping(args.defaults, args.convert_none)?;
    let strategy = Strategy::Recurse(Lists::append_if(args.merge_lists));
    for (key, entry) in entries.entries() {
        entries.insert(key, strategy.merge(&defaults, &mapping(entry, args.convert_none)?)?.into())?;
    }
    Ok(entries.into())
}

fn update(_: &Renderer, args: Update) -> Result<Object> {
    if args.recursive_update {
        nested::update(&args.dest, &args.upd, Lists::append_if(args.merge_lists))?;
    } else {
        args.dest.update(&args.upd.into())?;
    }
    Ok(args.dest.into())
}

fn merge(_: &Renderer, args: Merge) -> Result<Object> {
    Ok(Strategy::named(&args.strategy, &args.renderer, args.merge_lists).merge(&args.obj_a, &args.obj_b)?.into())
}

fn merge_all(_: &Renderer, args: MergeAll) -> Result<Object> {
    let strategy = Strategy::named(&args.strategy, &args.renderer, args.merge_lists);
    let lay_over = |lower: Dict, upper| strategy.merge(&lower, &Dict::from_object(upper)?);
    args.lst.items()?.into_iter().try_fold(Dict::default(), lay_over).map(Object::from)
}

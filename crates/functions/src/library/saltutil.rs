//! Salt's calls that bring a minion up to date. Each job of brine starts from the tree, so nothing is ever stale.

use brine_value::{Map, Value};

use crate::arguments::{Ignored, OneOrMany};
use crate::{Context, Function, Result, Runtime, TreePath, arguments, fail, functions};

const KINDS: &[&str] = &[
    "beacons",
    "engines",
    "grains",
    "modules",
    "output",
    "pillar",
    "renderers",
    "returners",
    "roster",
    "runners",
    "states",
    "utils",
];

/// The kinds that every job syncs to a Salt Bundle.
pub const SYNCED_KINDS: [&str; 4] = ["grains", "modules", "states", "utils"];

macro_rules! syncs {
    ($($name:literal => $kind:literal,)*) => {
        functions! {
            /// Succeeds unless the tree has custom Python modules, which only a Salt Bundle can load.
            "saltutil.sync_all" => sync_all, Bare;
            $(
                /// Succeeds unless the tree has custom Python modules of this kind, which only a Salt Bundle can load.
                $name => |context: &Context, args: Sync| sync(context, &args, $kind), Bare;
            )*
            /// Succeeds: each job compiles the pillar anew.
            "saltutil.refresh_pillar" => refresh, Bare;
            /// Succeeds: each job reads the grains anew.
            "saltutil.refresh_grains" => refresh, Bare;
            /// Succeeds: no module is ever stale.
            "saltutil.refresh_modules" => refresh, Bare;
        }
    };
}

pub const FUNCTIONS: &[Function] = syncs! {
    "saltutil.sync_beacons" => "beacons",
    "saltutil.sync_engines" => "engines",
    "saltutil.sync_grains" => "grains",
    "saltutil.sync_modules" => "modules",
    "saltutil.sync_output" => "output",
    "saltutil.sync_pillar" => "pillar",
    "saltutil.sync_renderers" => "renderers",
    "saltutil.sync_returners" => "returners",
    "saltutil.sync_roster" => "roster",
    "saltutil.sync_runners" => "runners",
    "saltutil.sync_states" => "states",
    "saltutil.sync_utils" => "utils",
};

arguments! {
    struct Sync {
        saltenv: OneOrMany<String>,
        /// Nothing is stale.
        _refresh: Ignored,
        /// Nothing is sent.
        _extmod_whitelist: Ignored,
        /// Nothing is sent.
        _extmod_blacklist: Ignored,
    }

    struct Refresh {
        /// There is nothing to wait for.
        _wait: Ignored,
        /// There is nothing to wait for.
        _timeout: Ignored,
        /// There is no cache.
        _clean_cache: Ignored,
        /// Nothing is stale.
        _refresh_pillar: Ignored,
    }
}

fn sync(context: &Context, args: &Sync, kind: &str) -> Result<Value> {
    if has_bundle(context) && SYNCED_KINDS.contains(&kind) {
        return Ok(Value::List(Vec::new()));
    }
    let named = args.saltenv.0.iter().flat_map(|names| names.split(',')).map(str::trim);
    for saltenv in named.chain(args.saltenv.0.is_empty().then_some(context.saltenv.as_str())) {
        let listing = context.files.list(&TreePath::new(saltenv, &format!("_{kind}"))?)?;
        if let Some(module) = listing.files.iter().find(|path| path.ends_with(".py")) {
            let kinds = if has_bundle(context) { ", and only modules, states, grains and utils" } else { "" };
            fail!("cannot load {module}: custom Python modules run only on a host with a Salt Bundle{kinds}");
        }
    }
    Ok(Value::List(Vec::new()))
}

fn sync_all(context: &Context, args: Sync) -> Result<Map> {
    let sync = |kind| if has_bundle(context) { Ok(Value::List(Vec::new())) } else { sync(context, &args, kind) };
    KINDS.iter().map(|&kind| Ok((kind, sync(kind)?))).collect()
}

fn has_bundle(context: &Context) -> bool {
    matches!(context.machine.runtime(), Runtime::Bundle(_))
}

fn refresh(_: &Context, _: Refresh) -> Result<bool> {
    Ok(true)
}

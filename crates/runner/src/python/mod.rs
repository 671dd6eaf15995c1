//! Python on this host, for the length of one job. No worker starts until a call needs one, or a bundle is tried.

mod bundle;
mod salt;
mod supply;
mod trust;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use brine_engine::Plan;
use brine_functions::{Args, Context, Error, NameKind, Plugin, Python, Result, Return, TreePython, Twin, fail};
use brine_modules::STATES;
use brine_modules::grains::STATIC_GRAINS_FILE;
use brine_python::requests::{LoadSalt, StockGrains, TreeGrains};
use brine_python::{BundleRole, Extensions, PlanStates, Pool, Provider, Routing};
use brine_value::{Map, Value};
use brine_wire::{JobKey, PythonChoice, Runtime};
use parking_lot::Mutex;

use self::bundle::Bundle;
use self::supply::Supply;
use crate::link::Link;

pub struct HostPython {
    pool: Pool,
    supply: Arc<Supply>,
    routing: Mutex<Routing>,
    /// Identifies the static grains file as it was last seen.
    static_grains: Mutex<Option<[i64; 3]>>,
}

impl HostPython {
    /// Looks for a Salt Bundle. Returns a warning too, if one was passed over.
    pub fn find(choice: &PythonChoice, link: &Arc<Link>, job: &JobKey) -> Result<(Self, Option<String>)> {
        let new = |bundle: Option<Bundle>| {
            let role = if choice.runtime == Runtime::Mixed { BundleRole::Gaps } else { BundleRole::Everything };
            let routing = Routing { bundle: bundle.as_ref().map(|_| role), ..Routing::default() };
            let supply = Arc::new(Supply::new(link.clone(), choice, job, bundle.map(|bundle| (bundle, role))));
            Self { pool: Pool::new(supply.clone()), supply, routing: routing.into(), static_grains: Mutex::default() }
        };
        let tried = |bundle| {
            let python = new(Some(bundle));
            if python.runs_everything() {
                python
                    .pool
                    .request_alone(&LoadSalt {})
                    .map_err(|error| error.within("its Python did not start Salt"))?;
            }
            Ok(python)
        };
        let hash_file = &choice.hash_file;
        let found = if choice.runtime == Runtime::Thin { Ok(None) } else { Bundle::open(hash_file.as_ref()) };
        let unfit = |fault: Error| format!("the Salt Bundle of {hash_file} cannot be used: {fault}");
        match (found.and_then(|bundle| bundle.map(tried).transpose()), choice.runtime) {
            (Ok(Some(python)), _) => Ok((python, None)),
            (Ok(None), Runtime::Venv) => {
                fail!(
                    "the runtime is venv, and the host has no {hash_file}; install a Salt Bundle, as with ssh_pre_flight"
                )
            }
            (Err(fault), Runtime::Venv) => Err(Error::new(unfit(fault))),
            (Ok(None), _) => Ok((new(None), None)),
            (Err(fault), _) => Ok((new(None), Some(unfit(fault) + "; using the thin"))),
        }
    }

    pub fn has_bundle(&self) -> bool {
        self.routing.lock().bundle.is_some()
    }

    fn runs_everything(&self) -> bool {
        self.routing.lock().bundle == Some(BundleRole::Everything)
    }

    pub fn adopt(&self, tree: &TreePython) {
        self.routing.lock().tree = tree.names.clone();
        *self.supply.extensions.lock() = Extensions(tree.files.clone());
    }

    /// Returns the grains that Python adds to those of `context`: a bundle's own, and then the tree's.
    pub fn grains(&self, context: &Context, with_trees: bool) -> Result<Map> {
        let mut grains = if self.runs_everything() { self.pool.request(context, &StockGrains {})? } else { Map::new() };
        let module = self.supply.extensions.lock().modules("grains").next().cloned();
        if let Some(module) = module.filter(|_| with_trees) {
            self.supply.python().map_err(|error| error.within(format_args!("cannot run {}", module.path())))?;
            let seen = Map::clone(&context.grains).into_iter().chain(grains.clone()).collect::<Map>();
            let own = self.pool.request(&Context { grains: seen.into(), ..context.clone() }, &TreeGrains {});
            // As in Salt, the administrator's grains win over the tree's.
            let stored = brine_modules::grains::stored().unwrap_or_default();
            let own = own.map_err(|error| error.within("cannot run the tree's _grains"))?;
            grains.extend(own.into_iter().filter(|(key, _)| !stored.contains_key(key)));
        }
        Ok(grains)
    }

    /// Fails, before anything has changed, if the plan needs what Python does not have.
    pub fn states(&self, plan: &Plan, context: &Context) -> Result<PlanStates<'_>> {
        *self.static_grains.lock() = static_grains_stamp();
        PlanStates::check(&self.pool, plan, context, &STATES)
    }

    /// Tells whether the static grains file has changed since this was last asked. Salt writes it without telling.
    pub fn take_grains_change(&self) -> bool {
        self.supply.is_set_up() && {
            let stamp = static_grains_stamp();
            std::mem::replace(&mut *self.static_grains.lock(), stamp) != stamp
        }
    }

    /// Makes the call that is the job itself, whose command may be streamed. Returns `None` if it is brine's own.
    pub fn call_live(&self, context: &Context, name: &str, args: &Args) -> Result<Option<Return>> {
        let Some((_, twin)) = context.python_for(name, args) else { return Ok(None) };
        self.pool.call(context, name, args, twin, true)
    }
}

fn static_grains_stamp() -> Option<[i64; 3]> {
    fs::metadata(STATIC_GRAINS_FILE).ok().map(|file| [file.ctime(), file.ctime_nsec(), file.size().cast_signed()])
}

impl Python for HostPython {
    fn takes(&self, context: &Context, kind: NameKind, name: &str, twin: Twin) -> bool {
        let routing = self.routing.lock().clone();
        // If the master cannot say, the call reports why.
        routing.takes(context, (kind, name), twin, || self.supply.salt_may_have(Some((kind, name))).unwrap_or(true))
    }

    fn has(&self, context: &Context, name: &str) -> bool {
        self.takes(context, NameKind::Function, name, Twin::Missing) && self.pool.has(context, name)
    }

    fn call(&self, context: &Context, name: &str, args: Args, twin: Twin) -> Result<Option<Return>> {
        self.pool.call(context, name, &args, twin, false)
    }

    fn plugin(&self, context: &Context, plugin: Plugin, name: &str, args: Args) -> Result<Option<Value>> {
        self.pool.plugin(context, plugin, name, &args)
    }

    fn lack_of_salt(&self) -> Option<String> {
        if self.has_bundle() { None } else { self.supply.salt.offer().err().map(|error| error.to_string()) }
    }
}

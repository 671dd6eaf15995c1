use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_value::Value;

use crate::handles::{Reads, Writes};
use crate::kmod::{self, BootList, Goal};
use crate::registry::register_functions;

register_functions! {
    /// The kernel modules that are loaded.
    "kmod.mod_list" => mod_list, Reads;
    /// Whether a kernel module is loaded.
    "kmod.is_loaded" => |context: &Context, query: Module| Ok(kmod::loaded(&context.reader(), )?.contains(&kmod::name_of(&query.r#mod))), Bare;
    /// Loads a kernel module, and lists those that came.
    "kmod.load" => load, Changes;
    /// Unloads a kernel module, and lists those that went.
    "kmod.remove" => remove, Changes;
}

arguments! {
    struct List {
        /// Whether to list those that are to be loaded at boot instead.
        only_persist: bool = false,
    }

    struct Module {
        /// The module.
        r#mod: String,
    }

    struct Load {
        /// The module.
        r#mod: String,
        /// Whether to load it at boot too.
        persist: bool = false,
    }

    struct Remove {
        /// The module.
        r#mod: String,
        /// Whether to take it off the list for boot too.
        persist: bool = false,
        /// Whether its line in that list stays, as a comment.
        comment: bool = true,
    }
}

fn mod_list(context: &Context, query: List) -> Result<Value> {
    Ok(Value::from_iter(if query.only_persist {
        BootList::read(context)?.names()
    } else {
        kmod::loaded(&context.reader())?
    }))
}

fn load(context: &ChangeContext, call: Load) -> Result<Value> {
    Goal::Load.pursue(context, &context.writer(), &call.r#mod, call.persist).map(Value::from_iter)
}

fn remove(context: &ChangeContext, call: Remove) -> Result<Value> {
    Goal::Unload { leaves_comment: call.comment }
        .pursue(context, &context.writer(), &call.r#mod, call.persist)
        .map(Value::from_iter)
}

use brine_functions::arguments::{Ignored, Unsupported};
use brine_functions::crypt::Scheme;
use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_system::Writer;
use brine_system::process::Command;

use crate::handles::Writes;
use crate::registry::register_functions;
use crate::shadow::{self, Age, Shadow};

register_functions! {
    /// A user's password hash and its ageing.
    "shadow.info" => |_: &Context, query: Named| Ok(Shadow::describe(Shadow::of(&query.name)?.as_ref())), Bare;
    /// A password's hash, for the shadow file.
    "shadow.gen_password" => gen_password, Bare;
    /// Sets a user's password hash.
    "shadow.set_password" => |context: &ChangeContext, call: Set| run(&context.writer(), &shadow::set_hash(&call.name, &call.password)?), Changes;
    /// Lets a user log in without a password.
    "shadow.del_password" => |context: &ChangeContext, call: Named| run(&context.writer(), &shadow::clear_hash(&call.name)), Changes;
    /// Locks a user's password.
    "shadow.lock_password" => |context: &ChangeContext, call: Named| run(&context.writer(), &shadow::set_locked(&call.name, true)), Changes;
    /// Unlocks a user's password.
    "shadow.unlock_password" => |context: &ChangeContext, call: Named| run(&context.writer(), &shadow::set_locked(&call.name, false)), Changes;
    /// Sets the day on which an account expires.
    "shadow.set_expire" => |context: &ChangeContext, call: Expire| run(&context.writer(), &Age::Expiry.set(&call.name, &call.expire)), Changes;
}

arguments! {
    struct Named {
        /// The user.
        name: String,
        _root: Unsupported,
    }

    struct Generate {
        /// The password.
        password: String,
        /// The salt; by default a random one.
        crypt_salt: Option<String>,
        /// `sha512` or `sha256`.
        algorithm: String = "sha512".into(),
    }

    struct Set {
        /// The user.
        name: String,
        /// The hash.
        password: String,
        /// A hash never goes on a command line.
        _use_usermod: Ignored,
        _root: Unsupported,
    }

    struct Expire {
        /// The user.
        name: String,
        /// The day, counted from 1970 or as `YYYY-MM-DD`; -1 for never.
        expire: String,
        _root: Unsupported,
    }
}

fn run(writer: &Writer, command: &Command) -> Result<bool> {
    command.execute(writer).map(|_| true)
}

fn gen_password(_: &Context, call: Generate) -> Result<String> {
    call.algorithm.parse::<Scheme>()?.hash(&call.password, call.crypt_salt.as_deref())
}

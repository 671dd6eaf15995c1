use brine_functions::{ChangeContext, Context, Result, arguments};

use crate::cmd::invocation::split_words;
use crate::handles::{Reads, Writes};
use crate::iptables::{Family, Save, Table};
use crate::registry::register_functions;
use crate::shared::arguments::AbsolutePath;
use crate::shared::effect::Effect;

register_functions! {
    /// Whether a chain has a rule.
    "iptables.check" => check, Bare;
    /// Whether a chain exists.
    "iptables.check_chain" => |context: &Context, query: Chain| Ok(query.table().chain(&context.reader(), &query.chain)?.is_some()), Bare;
    /// A built-in chain's policy.
    "iptables.get_policy" => get_policy, Bare;
    /// Writes the running rules to a file.
    "iptables.save" => save, Changes;
}

arguments! {
    struct Check {
        /// The table.
        table: String = "filter".into(),
        /// The chain.
        chain: String,
        /// The rule, as the arguments of `iptables`.
        rule: String,
        /// `ipv4` or `ipv6`.
        family: Family,
    }

    struct Chain {
        /// The table.
        table: String = "filter".into(),
        /// The chain.
        chain: String,
        /// `ipv4` or `ipv6`.
        family: Family,
    }

    struct SaveTo {
        /// The file. By default, the one that is loaded at boot.
        filename: Option<AbsolutePath>,
        /// `ipv4` or `ipv6`.
        family: Family,
    }
}

impl Chain {
    fn table(&self) -> Table {
        Table { name: self.table.clone(), family: self.family }
    }
}

fn check(context: &Context, query: Check) -> Result<bool> {
    Table { name: query.table, family: query.family }.has_rule(
        &context.reader(),
        &query.chain,
        &split_words(&query.rule)?,
    )
}

fn get_policy(context: &Context, query: Chain) -> Result<Option<String>> {
    Ok(query.table().chain(&context.reader(), &query.chain)?.and_then(|chain| chain.policy))
}

fn save(context: &ChangeContext, call: SaveTo) -> Result<String> {
    let writer = &context.writer();
    let save = Save::new(context, call.family, call.filename.map(|path| path.to_path_buf()))?;
    let answer = format!("Wrote 1 lines to \"{}\"", save.path.display());
    save.perform(writer).map(|()| answer)
}

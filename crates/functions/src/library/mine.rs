//! `mine.*`. Nothing is stored: the master asks the hosts when a value is wanted.

use brine_value::Map;
use serde::{Deserialize, Serialize};

use crate::arguments::{Ignored, OneOrMany, Only, Unsupported};
use crate::{Context, Function, Result, arguments, fail, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// What one of the `mine_functions` returns on each of the roster's hosts that the target matches.
    "mine.get" => get, Bare;
    /// Succeeds: `mine.get` asks the hosts anew in each job.
    "mine.update" => |_, Update { .. }| Ok(true), Bare;
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MineQuery {
    pub target: String,
    pub target_type: String,
    pub function: String,
}

/// The way to other hosts' `mine_functions`.
pub trait Mine: Send + Sync {
    /// The return of each host that has one, by id.
    fn get(&self, query: &MineQuery) -> Result<Map>;
}

arguments! {
    struct Get {
        /// The target.
        tgt: OneOrMany<String>,
        /// A key of `mine_functions`.
        fun: String,
        /// The kind of target.
        tgt_type: String = "glob".into(),
        _roster: Unsupported,
        _ssh_minions: Only<true>,
        _regular_minions: Only<false>,
        /// Whether to leave out the host that asks.
        exclude_minion: bool = false,
    }

    struct Update {
        /// Nothing is stored.
        _clear: Ignored,
        /// Nothing is stored.
        _mine_functions: Ignored,
    }
}

fn get(context: &Context, call: Get) -> Result<Map> {
    let Some(mine) = &context.mine else { fail!("the mine cannot be read from a pillar, a roster or a mine function") };
    let query = MineQuery { target: call.tgt.0.join(","), target_type: call.tgt_type, function: call.fun };
    let mut returns = mine.get(&query)?;
    if call.exclude_minion {
        returns.remove(&context.id);
    }
    Ok(returns)
}

use brine_functions::{Context, Function, Result, Return, fail, functions};
use brine_store::postgres::Imported;
use brine_value::{Map, map};

use crate::orchestrator::Orchestrator;

pub const FUNCTIONS: &[Function] = functions! {
    /// Copies this master's embedded journals and boot records into the database that `store` names. It replaces
    /// nothing, and can be run again.
    "store.import" => import, Changes;
};

fn import(context: &Context, (): ()) -> Result<Return> {
    let master = &Orchestrator::of(context)?.master;
    let Some(database) = &master.database() else { fail!("there is nothing to import into: `store` is not set") };
    let Imported { jobs, known, boots, left } = database.import(&master.config().data_dir())?;
    let mut report = map! { "jobs" => jobs as u64, "already_there" => known as u64, "boots" => boots as u64 };
    if !left.is_empty() {
        report.insert("not_copied", left.iter().map(|(jid, cause)| (jid.as_str(), cause.to_string())).collect::<Map>());
    }
    Ok(Return { value: report.into(), failed: !left.is_empty() })
}

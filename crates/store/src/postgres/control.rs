//! A cancellation is an empty row among the details of its job, with a mark that names it.

use brine_error::{Error, Result};

use super::Postgres;
use super::database::Statement;
use super::journal::Log;
use crate::control::{Cancellation, Control};
use crate::event::Jid;
use crate::journal::JobLog;

impl Control for Postgres {
    fn cancel(&self, jid: &Jid, cancellation: Cancellation) -> Result<()> {
        let sql =
            "INSERT INTO brine.entry (jid, kind, mark, body) VALUES ($1, 'details', $2, '') ON CONFLICT DO NOTHING";
        let mark: &[u8] = if cancellation == Cancellation::Kill { b"kill" } else { b"stop" };
        self.database.execute(Statement::new(sql).bind(jid.as_str()).bind(mark))
    }

    fn cancellations(&self, jids: &[Jid]) -> Result<Vec<(Jid, Cancellation)>> {
        let sql = "SELECT jid, mark = 'kill' FROM brine.entry
                   WHERE jid = ANY ($1) AND kind = 'details' AND mark IN ('stop', 'kill')";
        let statement = Statement::new(sql).bind(jids.iter().map(Jid::as_str).collect::<Vec<_>>());
        let rows =
            self.database.fetch_now::<(String, bool)>(statement).map_err(|trouble| self.database.explain(trouble))?;
        let parse = |(jid, is_kill): (String, bool)| {
            Ok((jid.parse().map_err(Error::new)?, if is_kill { Cancellation::Kill } else { Cancellation::Stop }))
        };
        rows.into_iter().map(parse).collect()
    }

    fn continue_log(&self, jid: &Jid) -> Result<Box<dyn JobLog>> {
        Ok(Box::new(Log { store: self.clone(), jid: jid.clone(), is_from_backlog: false }))
    }
}

//! Keeps the journals as rows, one for each milestone and one for the details between two.

use std::time::{Duration, Instant};

use brine_error::{Error, Result};

use super::Postgres;
use super::body::decode;
use super::database::{Statement, random_id};
use super::writer::Kept;
use crate::event::{Event, Jid};
use crate::journal::{Entry, JobLog, Journal, PRUNE_EVERY};

const PRUNED_AT_ONCE: i64 = 1000;
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub struct Log {
    pub store: Postgres,
    pub jid: Jid,
    /// Another daemon may have to finish the job, and cannot see this one's spool.
    pub is_from_backlog: bool,
}

impl JobLog for Log {
    fn append(&self, entry: &Entry) -> Result<()> {
        // This tells a daemon that adopts the job to ask the host before anything else.
        let is_for_heir = self.is_from_backlog && matches!(entry.event, Event::Reached { .. });
        self.store.writer.append(&self.jid, entry, is_for_heir || entry.event.is_milestone())
    }

    fn make_durable(&self) -> Result<()> {
        match self.store.writer.flush()? {
            Kept::InSpool(cause) if self.is_from_backlog => Err(cause),
            _ => Ok(()),
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if !self.is_from_backlog {
            self.store.writer.release(&self.jid);
        }
    }
}

impl Postgres {
    fn jids(&self, statement: Statement) -> Result<Vec<Jid>> {
        self.look_up(statement)?.into_iter().map(|(jid,): (String,)| jid.parse().map_err(Error::new)).collect()
    }

    /// Forgets old news and dead processes, and with an `age` old jobs too. It does not wait for the database.
    pub(super) fn tidy(&self, age: Option<Duration>) -> Result<()> {
        let settings = &self.database.settings;
        let master =
            format!("{} {}", settings.queue.master_id, settings.spool.parent().unwrap_or(&settings.spool).display());
        loop {
            let statement = Statement::new("SELECT brine.prune($1, brine.longest_kept($2, $3), $4)")
                .bind(self.database.me)
                .bind(master.as_str())
                .bind(age.map(|age| age.min(FOR_EVER).as_secs_f64()))
                .bind(PRUNED_AT_ONCE);
            let pruned = self.database.fetch_now::<(i64,)>(statement);
            if pruned.map_err(|trouble| self.database.explain(trouble))? != [(PRUNED_AT_ONCE,)] {
                return Ok(());
            }
        }
    }
}

/// As in a file, damage costs only what it touches.
fn entries<'a>(jid: &'a str, mut body: &'a [u8]) -> impl Iterator<Item = Entry> + 'a {
    std::iter::from_fn(move || {
        let entry = (!body.is_empty()).then(|| decode(&mut body))?;
        entry.inspect_err(|error| tracing::warn!("job {jid}: {error}")).ok()
    })
}

impl Journal for Postgres {
    fn begin(&self, jid: &Jid) -> Result<Option<Box<dyn JobLog>>> {
        let statement = Statement::new("SELECT brine.begin_job($1, $2, $3)").bind(jid.as_str());
        let is_new = self.database.value(statement.bind(self.database.me).bind(random_id()))? == Some(true);
        Ok(is_new.then(|| Box::new(Log { store: self.clone(), jid: jid.clone(), is_from_backlog: false }) as _))
    }

    fn jobs(&self) -> Result<Vec<Jid>> {
        self.jids(Statement::new("SELECT jid FROM brine.job ORDER BY jid"))
    }

    fn read(&self, jid: &Jid, limit: usize) -> Result<Option<Vec<Entry>>> {
        // What comes late from a spool still goes before the end.
        let sql = "SELECT body FROM brine.job LEFT JOIN brine.entry USING (jid) WHERE job.jid = $1
                   ORDER BY kind = 'ended', id LIMIT $2";
        let most = i64::try_from(limit.max(1)).unwrap_or(i64::MAX);
        let rows: Vec<(Option<Vec<u8>>,)> = self.look_up(Statement::new(sql).bind(jid.as_str()).bind(most))?;
        let bodies = rows.iter().filter_map(|(body,)| body.as_deref());
        Ok((!rows.is_empty()).then(|| bodies.flat_map(|body| entries(jid.as_str(), body)).take(limit).collect()))
    }

    fn starts(&self) -> Result<Vec<Entry>> {
        let sql = "SELECT jid, body FROM brine.job JOIN brine.entry USING (jid) WHERE kind = 'started' ORDER BY jid";
        let rows: Vec<(String, Vec<u8>)> = self.look_up(Statement::new(sql))?;
        Ok(rows.iter().flat_map(|(jid, body)| entries(jid, body)).collect())
    }

    fn is_active(&self, jid: &Jid) -> Result<bool> {
        let statement = Statement::new("SELECT jid FROM brine.active_jobs($1) jid WHERE jid = $2");
        Ok(!self.jids(statement.bind(self.database.me).bind(jid.as_str()))?.is_empty())
    }

    fn active(&self) -> Result<Vec<Jid>> {
        let sql = r#"SELECT jid FROM brine.active_jobs($1) jid ORDER BY jid COLLATE "C""#;
        self.jids(Statement::new(sql).bind(self.database.me))
    }

    fn prune(&self, age: Duration) -> Result<()> {
        let mut pruned = self.pruned.lock();
        if pruned.is_some_and(|last| last.elapsed() < PRUNE_EVERY.min(age)) {
            return Ok(());
        }
        *pruned = Some(Instant::now());
        drop(pruned);
        self.flush()?;
        if self.database.is_in_reach() { self.tidy(Some(age)) } else { Ok(()) }
    }

    fn flush(&self) -> Result<()> {
        self.writer.close()
    }
}

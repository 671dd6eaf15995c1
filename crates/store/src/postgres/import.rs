//! Copies an embedded store's history in. It can be run again, and what the database has is never replaced.

use std::path::Path;

use brine_error::{Error, Result};

use super::Postgres;
use super::batch::{Batch, Piece};
use super::database::Statement;
use crate::boots::FileBoots;
use crate::event::Jid;
use crate::journal::{FileJournal, Journal};
use crate::{BOOTS, JOBS};

const JOBS_AT_ONCE: usize = 500;

/// Nothing goes to the feed: these jobs are no news, and no reaction may fire for them.
const ADD_JOBS: &str = "
    WITH added AS (
        INSERT INTO brine.job (jid, touched) SELECT jid, to_timestamp(time) FROM unnest($5, $6) AS job (jid, time)
        ON CONFLICT DO NOTHING RETURNING jid
    ), entries AS (
        INSERT INTO brine.entry (jid, kind, mark, body)
        SELECT jid, kind, mark, body FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS entry (jid, kind, mark, body, number)
        WHERE jid IN (SELECT jid FROM added) ORDER BY number ON CONFLICT DO NOTHING
    )
    SELECT count(*) FROM added";

const ADD_BOOTS: &str = "INSERT INTO brine.boot SELECT * FROM unnest($1, $2) ON CONFLICT DO NOTHING RETURNING true";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub jobs: usize,
    /// The jobs whose id the database had already.
    pub known: usize,
    pub boots: usize,
    /// The jobs that were not copied, each with the reason.
    pub left: Vec<(Jid, Error)>,
}

impl Postgres {
    /// `folder` is the one that [`crate::Store::embedded`] was given. It is left as it is.
    pub fn import(&self, folder: &Path) -> Result<Imported> {
        let (journal, mut imported) = (FileJournal::new(folder.join(JOBS)), Imported::default());
        let mut jids = journal.jobs()?.into_iter().peekable();
        while jids.peek().is_some() {
            let (mut batch, mut jobs, mut times) = (Batch::default(), Vec::new(), Vec::new());
            while let Some(jid) = jids.next_if(|_| batch.has_room() && jobs.len() < JOBS_AT_ONCE) {
                let entries = match journal.is_active(&jid) {
                    Ok(true) => Err(Error::new("it is still running")),
                    known => known.and_then(|_| journal.read(&jid, usize::MAX)).map(Option::unwrap_or_default),
                };
                match entries.as_deref() {
                    Ok([]) => {}
                    Ok(entries @ [.., last]) => {
                        entries.iter().try_for_each(|entry| Piece::of(&jid, entry).map(|piece| batch.add(piece)))?;
                        jobs.push(jid.to_string());
                        times.push(last.time.as_duration().as_secs_f64());
                    }
                    Err(error) => imported.left.push((jid, error.clone())),
                }
            }
            let added = self.database.value::<i64>(batch.pieces_in(ADD_JOBS).bind(&jobs).bind(times))?;
            let added = added.unwrap_or_default() as usize;
            imported.jobs += added;
            imported.known += jobs.len() - added;
        }
        let records = FileBoots::new(folder.join(BOOTS)).all()?;
        let (hosts, boots): (Vec<_>, Vec<_>) =
            records.iter().map(|it| (it.host.as_bytes(), it.boot.as_bytes())).unzip();
        imported.boots = self.database.fetch::<()>(Statement::new(ADD_BOOTS).bind(hosts).bind(boots))?.len();
        Ok(imported)
    }
}

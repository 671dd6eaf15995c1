//! A row for each host of each job. A claim lasts as long as the lease of the daemon that made it.

use std::sync::PoisonError;

use brine_error::Result;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Postgres;
use super::batch::ending;
use super::body::{decode, encode, text};
use super::database::{Statement, random_id};
use super::journal::Log;
use crate::backlog::{Backlog, ClaimedHosts, KEYS_KEPT, Submission, Submitted};
use crate::event::{Event, JobStart};
use crate::folder::name_for;
use crate::journal::Entry;

impl Backlog for Postgres {
    fn enlist(&self) -> Result<watch::Receiver<()>> {
        // What an earlier daemon spooled is delivered before its parts are adopted.
        self.length()?;
        self.writer.flush()?;
        let (bell, pulse) = (self.notifications.on("brine_work"), self.database.pulse());
        let changes = bell.subscribe();
        // Nothing announces that a lease has lapsed.
        self.database.runtime.spawn(async move {
            while bell.send(()).is_ok() {
                sleep(pulse).await;
            }
        });
        Ok(changes)
    }

    fn submit(&self, key: Option<&str>, submission: &Submission) -> Result<Submitted> {
        let start = &submission.start;
        let statement = Statement::new("SELECT brine.submit($1, $2, $3, $4, $5, $6, $7)")
            .bind(start.jid.as_str())
            .bind(key.map(name_for))
            .bind(random_id())
            .bind(start.hosts.iter().map(String::as_bytes).collect::<Vec<_>>())
            .bind(encode(submission)?)
            .bind(encode(&Entry { time: Timestamp::now(), event: Event::Started(start.clone()) })?)
            .bind(ending()?);
        Ok(match self.database.value::<String>(statement)?.as_deref() {
            Some("accepted") => Submitted::Accepted,
            Some("key taken") => Submitted::KeyTaken,
            _ => Submitted::JidTaken,
        })
    }

    fn take_key(&self, key: &str) -> Result<bool> {
        let statement = Statement::new("SELECT brine.take_key($1, $2)").bind(name_for(key)).bind(random_id());
        Ok(self.database.value(statement)? == Some(true))
    }

    fn claim(&self, hosts: usize) -> Result<Vec<ClaimedHosts>> {
        let mut call = self.next_claim.lock().unwrap_or_else(PoisonError::into_inner);
        let statement = Statement::new("SELECT * FROM brine.claim($1, $2, $3)").bind(self.database.me).bind(*call);
        let rows: Vec<(Vec<u8>, bool, Vec<Vec<u8>>)> =
            self.database.fetch(statement.bind(i64::try_from(hosts).unwrap_or(i64::MAX)))?;
        *call = random_id();
        let share = |(body, is_adopted, hosts): (Vec<u8>, bool, Vec<Vec<u8>>)| {
            let submission: Submission = decode(&mut &body[..]).inspect_err(|error| tracing::error!("{error}")).ok()?;
            let log = Box::new(Log { store: self.clone(), jid: submission.start.jid.clone(), is_from_backlog: true });
            Some(ClaimedHosts { submission, hosts: hosts.into_iter().map(text).collect(), is_adopted, log })
        };
        Ok(rows.into_iter().filter_map(share).collect())
    }

    fn finish(&self, start: &JobStart, hosts: &[String]) -> Result<()> {
        self.writer.finish(&start.jid, hosts)?;
        self.writer.flush().map(drop)
    }

    fn length(&self) -> Result<usize> {
        let count = self.database.value::<i64>(Statement::new("SELECT count(*) FROM brine.submission"))?;
        Ok(count.unwrap_or_default() as usize)
    }

    fn prune(&self) -> Result<()> {
        let statement = Statement::new("DELETE FROM brine.key WHERE taken < now() - make_interval(secs => $1)");
        self.database.execute(statement.bind(KEYS_KEPT.as_secs_f64()))?;
        self.tidy(None)
    }
}

//! A row for each host of each job. A claim lasts as long as the lease of the daemon that made it.

use brine_error::{Error, Result};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Postgres;
use super::batch::ending;
use super::body::{decode, encode, text};
use super::database::{Statement, random_id};
use super::journal::Log;
use crate::backlog::{Backlog, ClaimedHosts, KEYS_KEPT, Submission, Submitted};
use crate::event::{Event, Jid, JobStart};
use crate::folder::name_for;
use crate::journal::{Entry, Journal};

/// Binds the six values that every way to submit has.
fn bind_submission(statement: Statement, submission: &Submission) -> Result<Statement> {
    let start = &submission.start;
    Ok(statement
        .bind(start.jid.as_str())
        .bind(random_id())
        .bind(start.hosts.iter().map(String::as_bytes).collect::<Vec<_>>())
        .bind(encode(submission)?)
        .bind(encode(&Entry { time: Timestamp::now(), event: Event::Started(start.clone()) })?)
        .bind(ending()?))
}

impl Postgres {
    fn answer_to(&self, submitting: Statement) -> Result<Submitted> {
        Ok(match self.database.value::<String>(submitting)?.as_deref() {
            Some("accepted") => Submitted::Accepted,
            Some("key taken") => Submitted::KeyTaken,
            _ => Submitted::JidTaken,
        })
    }

    fn share(&self, submission: Submission, hosts: Vec<String>, is_adopted: bool) -> ClaimedHosts {
        let log = Box::new(Log { store: self.clone(), jid: submission.start.jid.clone(), is_from_backlog: true });
        ClaimedHosts { submission, hosts, is_adopted, log }
    }

    /// Finds the job whose submission has the damaged `body`. If its journal is damaged too, the `hosts` are finished.
    fn salvage(&self, body: &[u8], call: i64, hosts: &[String]) -> Result<Option<Submission>> {
        let sql = "SELECT jid FROM brine.submission JOIN brine.part USING (jid) WHERE body = $1 AND call = $2 LIMIT 1";
        let Some(jid) = self.database.value::<String>(Statement::new(sql).bind(body).bind(call))? else {
            return Ok(None);
        };
        let jid: Jid = jid.parse().map_err(Error::new)?;
        tracing::warn!("the backlog's record of job {jid} is damaged");
        let submission = Journal::read(self, &jid, 1)?.into_iter().flatten().next().and_then(Submission::damaged);
        if submission.is_none() {
            self.writer.finish(&jid, hosts)?;
        }
        Ok(submission)
    }
}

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
        let statement = Statement::new("SELECT brine.submit($1, $7, $2, $3, $4, $5, $6)");
        self.answer_to(bind_submission(statement, submission)?.bind(key.map(name_for)))
    }

    fn submit_claimed(&self, submission: &Submission) -> Result<Option<ClaimedHosts>> {
        let statement = Statement::new("SELECT brine.submit_claimed($1, $2, $3, $4, $5, $6, $7)");
        let answer = self.answer_to(bind_submission(statement, submission)?.bind(self.database.me))?;
        Ok((answer == Submitted::Accepted)
            .then(|| self.share(submission.clone(), submission.start.hosts.clone(), false)))
    }

    fn has_key(&self, key: &str) -> Result<bool> {
        let statement = Statement::new("SELECT true FROM brine.key WHERE digest = $1").bind(name_for(key));
        Ok(self.database.value(statement)? == Some(true))
    }

    fn take_key(&self, key: &str) -> Result<bool> {
        let statement = Statement::new("SELECT brine.take_key($1, $2)").bind(name_for(key)).bind(random_id());
        Ok(self.database.value(statement)? == Some(true))
    }

    fn claim(&self, hosts: usize) -> Result<Vec<ClaimedHosts>> {
        let mut call = self.next_claim.lock();
        let statement = Statement::new("SELECT * FROM brine.claim($1, $2, $3)").bind(self.database.me).bind(*call);
        let rows: Vec<(Vec<u8>, bool, Vec<Vec<u8>>)> =
            self.database.fetch(statement.bind(i64::try_from(hosts).unwrap_or(i64::MAX)))?;
        let mut shares = Vec::new();
        for (body, is_adopted, hosts) in rows {
            let hosts: Vec<_> = hosts.into_iter().map(text).collect();
            let submission = match decode(&mut &body[..]) {
                Ok(submission) => Some(submission),
                Err(_) => self.salvage(&body, *call, &hosts)?,
            };
            shares.extend(submission.map(|submission| self.share(submission, hosts, is_adopted)));
        }
        *call = random_id();
        Ok(shares)
    }

    fn finish(&self, start: &JobStart, hosts: &[String]) -> Result<()> {
        self.writer.finish(&start.jid, hosts)?;
        self.writer.flush().map(drop)
    }

    fn length(&self) -> Result<usize> {
        let count = self.database.value::<i64>(Statement::new("SELECT count(*) FROM brine.submission"))?;
        Ok(count.unwrap_or_default() as usize)
    }

    fn has_any_of(&self, hosts: &[String]) -> Result<bool> {
        let statement = Statement::new("SELECT true FROM brine.part WHERE host = ANY ($1) LIMIT 1");
        Ok(self.database.value(statement.bind(hosts.iter().map(String::as_bytes).collect::<Vec<_>>()))? == Some(true))
    }

    fn prune(&self) -> Result<()> {
        let statement = Statement::new("DELETE FROM brine.key WHERE taken < now() - make_interval(secs => $1)");
        self.database.execute(statement.bind(KEYS_KEPT.as_secs_f64()))?;
        self.tidy(None)
    }
}

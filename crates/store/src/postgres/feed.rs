//! Each follower reads `brine.news` onwards from a number of its own, so it misses nothing while it is cut off.

use std::sync::Arc;

use brine_error::{Error, Result};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Postgres;
use super::body::{decode, encode};
use super::database::{Database, RETRY_PAUSE, Statement, random_id};
use crate::feed::{Announcement, Feed, News};

const PAGE: usize = 64;

const AFTER: &str = "
    SELECT news.id, jid, coalesce(body, announcement) FROM (SELECT * FROM brine.news WHERE id > $1 ORDER BY id LIMIT $2) news
    LEFT JOIN LATERAL (SELECT jid, body FROM brine.entry WHERE id = news.entry LIMIT 1) entry ON true ORDER BY news.id";

impl Feed for Postgres {
    fn follow(&self) -> Result<Receiver<News>> {
        let latest = self.look_up(Statement::new("SELECT coalesce(max(id), 0) FROM brine.news"))?;
        let seen = latest.first().map_or(0, |&(id,)| id);
        let (follower, news) = mpsc::channel(PAGE);
        let bell = self.notifications.on("brine_news").subscribe();
        self.database.runtime.spawn(relay(self.database.clone(), seen, bell, follower));
        Ok(news)
    }

    fn announce(&self, announcement: &Announcement) -> Result<()> {
        let statement = Statement::new("SELECT FROM brine.announce($1, $2)");
        self.database.execute(statement.bind(encode(announcement)?).bind(random_id()))
    }
}

async fn relay(database: Arc<Database>, mut seen: i64, mut bell: watch::Receiver<()>, follower: Sender<News>) {
    while !follower.is_closed() {
        bell.mark_unchanged();
        let statement = Statement::new(AFTER).bind(seen).bind(PAGE as i64);
        let Ok(page) = database.attempt::<(i64, Option<String>, Option<Vec<u8>>)>(&statement).await else {
            sleep(RETRY_PAUSE * 2).await;
            continue;
        };
        let is_last = page.len() < PAGE;
        for (id, jid, body) in page {
            seen = id;
            // It has no body if its job has been pruned.
            match body.map(|body| read(jid, &body)) {
                Some(Ok(news)) => drop(follower.send(news).await),
                Some(Err(error)) => tracing::warn!("an event is passed over: {error}"),
                None => {}
            }
        }
        if is_last {
            let _ = timeout(database.pulse(), bell.changed()).await;
        }
    }
}

fn read(jid: Option<String>, mut body: &[u8]) -> Result<News> {
    match jid {
        Some(jid) => Ok(News::Job(jid.parse().map_err(Error::new)?, decode(&mut body)?)),
        None => decode(&mut body).map(News::Announced),
    }
}

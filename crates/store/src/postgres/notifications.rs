//! `LISTEN`, on one connection for the whole process. A notification carries nothing, and only says that it is worth
//! looking. Whoever waits for one also looks now and then by itself, so one that is lost costs only time.

use std::collections::HashMap;
use std::sync::Arc;

use postgres_protocol::escape::escape_identifier;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::client::{Connection, Trouble, no_answer};
use super::database::{Database, RETRY_PAUSE, SILENCE};

type Channels = HashMap<String, watch::Sender<()>>;

#[derive(Clone)]
pub struct Notifications(watch::Sender<Channels>);

impl Notifications {
    /// Connects when the first channel is asked for.
    pub fn new(database: &Arc<Database>) -> Self {
        let (notifications, mut channels) = watch::channel(Channels::new());
        let listening = database.clone();
        database.runtime.spawn(async move {
            while channels.wait_for(|channels| !channels.is_empty()).await.is_ok() {
                if let Err(trouble) = listen(&listening, &mut channels).await {
                    tracing::debug!("no notifications: {}", listening.explain(trouble));
                }
                sleep(RETRY_PAUSE).await;
            }
        });
        Self(notifications)
    }

    /// Returns a sender that signals each notification on `channel`, and also each time that listening begins.
    pub fn on(&self, channel: &str) -> watch::Sender<()> {
        let mut bell = watch::Sender::new(());
        self.0.send_if_modified(|channels| {
            let is_new = !channels.contains_key(channel);
            bell = channels.entry(channel.to_owned()).or_insert_with(|| bell.clone()).clone();
            is_new
        });
        bell
    }
}

/// Listens until its connection fails.
async fn listen(database: &Database, wanted: &mut watch::Receiver<Channels>) -> Result<(), Trouble> {
    let mut connection = database.connector.connect().await?;
    let mut channels = Channels::new();
    wanted.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = wanted.changed() => {
                channels = wanted.borrow_and_update().clone();
                for (channel, bell) in &channels {
                    execute(&mut connection, &format!("LISTEN {}", escape_identifier(channel))).await?;
                    bell.send_replace(());
                }
            }
            heard = timeout(SILENCE * 3, connection.notification()) => match heard {
                Ok(channel) => {
                    if let Some(bell) = channels.get(&channel?) {
                        bell.send_replace(());
                    }
                }
                // Silence may be a connection that the network has dropped.
                Err(_) => execute(&mut connection, "SELECT").await?,
            },
        }
    }
}

async fn execute(connection: &mut Connection, sql: &str) -> Result<(), Trouble> {
    Ok(timeout(SILENCE, connection.execute(sql)).await.map_err(|_| no_answer())??)
}

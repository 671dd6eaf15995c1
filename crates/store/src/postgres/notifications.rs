//! `LISTEN`, on one connection for the whole process. A notification carries nothing, and only says that it is worth
//! looking. Whoever waits for one also looks now and then by itself, so one that is lost costs only time.

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::Executor;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::database::{Database, RETRY_PAUSE, SILENCE};

type Channels = HashMap<String, watch::Sender<()>>;

#[derive(Clone)]
pub struct Notifications(watch::Sender<Channels>);

impl Notifications {
    /// Connects when the first bell is asked for.
    pub fn new(database: &Arc<Database>) -> Self {
        let (notifications, mut channels) = watch::channel(Channels::new());
        let listening = database.clone();
        database.runtime.spawn(async move {
            while channels.wait_for(|channels| !channels.is_empty()).await.is_ok() {
                if let Err(error) = listen(&listening, &mut channels).await {
                    tracing::debug!("cannot listen to the store: {error}");
                }
                sleep(RETRY_PAUSE).await;
            }
        });
        Self(notifications)
    }

    /// Also rings whenever listening begins, or begins again.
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

/// Ends with its connection.
async fn listen(database: &Database, wanted: &mut watch::Receiver<Channels>) -> sqlx::Result<()> {
    let options = database.settings.address.0.clone();
    let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(SILENCE).connect_lazy_with(options);
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    let mut channels = Channels::new();
    wanted.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = wanted.changed() => {
                channels = wanted.borrow_and_update().clone();
                for (channel, bell) in &channels {
                    timeout(SILENCE, listener.listen(channel)).await.map_err(std::io::Error::from)??;
                    bell.send_replace(());
                }
            }
            heard = timeout(SILENCE * 3, listener.try_recv()) => match heard {
                Ok(heard) => {
                    let Some(notification) = heard? else { return Ok(()) };
                    if let Some(bell) = channels.get(notification.channel()) {
                        bell.send_replace(());
                    }
                }
                // Silence may be a connection that the network has dropped.
                Err(_) => {
                    timeout(SILENCE, listener.execute("SELECT")).await.map_err(std::io::Error::from)??;
                }
            },
        }
    }
}

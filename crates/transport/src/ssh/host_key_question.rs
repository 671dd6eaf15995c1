use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard};

/// Asks the user whether to trust an unknown host key.
#[derive(Clone)]
pub(crate) struct HostKeyQuestion {
    confirm: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    turn: Arc<Mutex<()>>,
}

impl HostKeyQuestion {
    pub fn new(confirm: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { confirm: Arc::new(confirm), turn: Arc::default() }
    }

    /// Waits until no other host's question is open.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    pub async fn ask(&self, name: &str, key: &str) -> bool {
        let question = format!("The host key of {name} is not known: {key}. Trust it and go on?");
        let confirm = Arc::clone(&self.confirm);
        tokio::task::spawn_blocking(move || confirm(&question)).await.unwrap_or(false)
    }
}

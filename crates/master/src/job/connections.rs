//! The connections that an orchestration keeps between its steps, and a daemon between its jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use brine_roster::Host;
use brine_transport::Connection;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::Instant;

/// Leaves room under the usual limit of 1,024 descriptors.
const MOST_KEPT: usize = 512;
const MOST_KEPT_FOR_A_HOST: usize = 8;
/// sshd starts to drop logins at ten (`MaxStartups`), and others may be logging in too.
const MOST_LOGINS_TO_A_HOST: usize = 4;

#[derive(Default)]
pub struct Connections(Mutex<State>);

#[derive(Default)]
struct State {
    /// By host id, the most recently used last.
    kept: HashMap<String, Vec<Kept>>,
    count: usize,
    logins: HashMap<String, Arc<Semaphore>>,
}

struct Kept {
    made_for: Host,
    connection: Connection,
    since: Instant,
}

/// The time allowed for a login has no bearing on who has logged in where.
fn identity(host: &Host) -> Host {
    Host { timeout: None, ..host.clone() }
}

impl Connections {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Takes a kept connection, but never one that was made for another roster entry of the same id.
    pub fn take(&self, host: &Host) -> Option<Connection> {
        let (wanted, mut state) = (identity(host), self.state());
        let kept = state.kept.get_mut(&host.id)?;
        let taken = kept.remove(kept.iter().rposition(|kept| kept.made_for == wanted)?);
        state.count -= 1;
        Some(taken.connection)
    }

    /// Gives back a connection for which there is no room.
    pub fn keep(&self, host: &Host, connection: Connection) -> Option<Connection> {
        let mut state = self.state();
        if state.count >= MOST_KEPT {
            return Some(connection);
        }
        let kept = state.kept.entry(host.id.clone()).or_default();
        kept.push(Kept { made_for: identity(host), connection, since: Instant::now() });
        if kept.len() > MOST_KEPT_FOR_A_HOST {
            return Some(kept.remove(0).connection);
        }
        state.count += 1;
        None
    }

    pub fn forget(&self, host: &Host) {
        let mut state = self.state();
        state.count -= state.kept.remove(&host.id).map_or(0, |kept| kept.len());
    }

    /// Waits while too many other jobs are logging in to the host.
    pub async fn admit_login(&self, host: &Host) -> Option<OwnedSemaphorePermit> {
        let open = || Arc::new(Semaphore::new(MOST_LOGINS_TO_A_HOST));
        let logins = self.state().logins.entry(host.id.clone()).or_insert_with(open).clone();
        logins.acquire_owned().await.ok()
    }

    pub async fn close_idle(&self, idle: Duration) {
        let mut closing = JoinSet::new();
        {
            let mut state = self.state();
            for kept in state.kept.values_mut() {
                for Kept { connection, .. } in kept.extract_if(.., |kept| kept.since.elapsed() >= idle) {
                    closing.spawn(connection.close());
                }
            }
            state.count -= closing.len();
            state.kept.retain(|_, kept| !kept.is_empty());
            state.logins.retain(|_, logins| Arc::strong_count(logins) > 1);
        }
        while closing.join_next().await.is_some() {}
    }

    pub async fn close(&self) {
        self.close_idle(Duration::ZERO).await;
    }
}

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use brine_roster::Host;
use brine_transport::Connection;

/// Leaves room under the usual limit of 1,024 descriptors.
const MOST_KEPT: usize = 512;

/// The connections that an orchestration keeps between its steps, one for each host.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<String, (Host, Connection)>>);

impl Connections {
    /// A connection that was made for another roster entry of the same id is dropped.
    pub fn take(&self, host: &Host) -> Option<Connection> {
        let (made_for, connection) = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&host.id)?;
        (made_for == *host).then_some(connection)
    }

    /// Gives back a connection for which there is no room.
    pub fn keep(&self, host: &Host, connection: Connection) -> Option<Connection> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.len() >= MOST_KEPT {
            return Some(connection);
        }
        kept.insert(host.id.clone(), (host.clone(), connection)).map(|(_, displaced)| displaced)
    }

    pub async fn close(&self) {
        let kept = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for (_, connection) in kept.into_values() {
            connection.close().await;
        }
    }
}

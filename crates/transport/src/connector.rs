use crate::ssh::{Clients, HostKeyQuestion, Logins};
use crate::{Connection, Error, SshOptions};

/// Opens SSH connections. Share one among all hosts: it decrypts each key once, and logs in to each jump host once.
#[derive(Clone, Default)]
pub struct Connector(Clients);

impl Connector {
    pub fn new() -> Self {
        Self::default()
    }

    /// Under [`HostKeyPolicy::Ask`](crate::HostKeyPolicy::Ask), puts the question of an unknown host key to `confirm`,
    /// which may block.
    pub fn asking(self, confirm: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(self.0.asking(HostKeyQuestion::new(confirm)))
    }

    pub async fn connect(&self, options: &SshOptions) -> Result<Connection, Error> {
        Logins::open(self.0.clone(), options).await.map(Connection::ssh)
    }
}

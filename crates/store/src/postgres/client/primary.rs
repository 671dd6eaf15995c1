//! Finds the server that can be written to, and makes sure that a connection to it is a session of its own.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::time::timeout;

use super::connection::Connection;
use super::failure::{Trouble, no_answer};
use super::login::{Endpoint, Login};
use super::statement::Statement;
use crate::postgres::address::{Address, Server};

/// Each statement that follows a lock has to see what was committed while it waited.
const ISOLATION: &str = "SET default_transaction_isolation = 'read committed'";

/// Marks the session, and tells whether it was marked before. It also makes commits wait for the disk and for a
/// synchronous standby, on a server where they do not by default.
const INSPECTION: &str = "
    SELECT pg_backend_pid(), current_setting('transaction_read_only') = 'on',
        coalesce(current_setting('brine.session', true), '') <> '',
        set_config('brine.session', pg_backend_pid()::text, false),
        CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END";
const MARK: &str = "SELECT coalesce(current_setting('brine.session', true), '')";

/// A pooler that keeps a second client waiting for this long is not sharing the first one's idle session.
const POOL_WAIT: Duration = Duration::from_secs(2);

pub struct Connector {
    address: Address,
    /// The search starts at this server: the last that worked, or the one after the last that failed.
    first: AtomicUsize,
    has_logged_in: AtomicBool,
    has_tested_pooler: Vec<AtomicBool>,
}

fn shared_session() -> Trouble {
    Trouble::Refused(
        "its pooler shares sessions between clients, as PgBouncer does with pool_mode = transaction or statement; \
         brine holds session locks and listens, so it needs pool_mode = session with the usual server_reset_query"
            .into(),
    )
}

impl Connector {
    pub fn new(address: Address) -> Self {
        let has_tested_pooler = address.servers.iter().map(|_| false.into()).collect();
        Self { address, first: 0.into(), has_logged_in: false.into(), has_tested_pooler }
    }

    /// Tries each server once. As in libpq, a refusal ends the search.
    pub async fn connect(&self) -> Result<Connection, Trouble> {
        let (servers, first) = (&self.address.servers, self.first.load(Ordering::Relaxed));
        let mut causes = Vec::new();
        for index in (first..servers.len()).chain(0..first) {
            let name = if servers.len() > 1 { format!("{}: ", servers[index]) } else { String::new() };
            match self.connect_to(index).await {
                Ok(connection) => {
                    self.first.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(Trouble::Refused(cause)) => return Err(Trouble::Refused(name + &cause)),
                Err(Trouble::Away(cause)) => causes.push((index, name + &cause)),
            }
            // The caller may give up before the next server has had its turn.
            let next = (index + 1) % servers.len();
            let _ = self.first.compare_exchange(index, next, Ordering::Relaxed, Ordering::Relaxed);
        }
        causes.sort();
        Err(Trouble::Away(causes.into_iter().map(|(_, cause)| cause).collect::<Vec<_>>().join("; ")))
    }

    async fn connect_to(&self, index: usize) -> Result<Connection, Trouble> {
        let (server, limit) = (&self.address.servers[index], self.address.connect_timeout);
        let mut outcome = Err(Trouble::Away("its name has no address".into()));
        for endpoint in timeout(limit, endpoints(server)).await.map_err(|_| no_answer())?? {
            let has_logged_in = self.has_logged_in.load(Ordering::Relaxed);
            let login = Login { address: &self.address, server, endpoint, has_logged_in };
            // The limit covers the first statement, since a pooler admits clients while its server is away.
            match timeout(limit, open_session(&login)).await.unwrap_or_else(|_| Err(no_answer())) {
                Ok((mut connection, pid)) => {
                    if pid != connection.announced_pid && !self.has_tested_pooler[index].load(Ordering::Relaxed) {
                        let test = test_pooler(&login, &mut connection, pid);
                        timeout(limit + POOL_WAIT, test).await.map_err(|_| no_answer())??;
                        self.has_tested_pooler[index].store(true, Ordering::Relaxed);
                    }
                    self.has_logged_in.store(true, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(away @ Trouble::Away(_)) => outcome = Err(away),
                Err(refusal) => return Err(refusal),
            }
        }
        outcome
    }
}

async fn endpoints(server: &Server) -> Result<Vec<Endpoint>, Trouble> {
    match (server.socket(), server.address) {
        (Some(path), _) => Ok(vec![Endpoint::Unix(path)]),
        (None, Some(address)) => Ok(vec![Endpoint::Tcp((address, server.port).into())]),
        (None, None) => match lookup_host((&*server.host, server.port)).await {
            Ok(found) => Ok(found.map(Endpoint::Tcp).collect()),
            Err(cause) => Err(Trouble::Away(cause.to_string())),
        },
    }
}

/// Returns a connection to a server that can be written to, with the id of the server's process.
async fn open_session(login: &Login<'_>) -> Result<(Connection, i32), Trouble> {
    let mut connection = login.run().await?;
    connection.execute(ISOLATION).await?;
    let trouble = match connection.fetch::<(i32, bool, bool)>(&Statement::new(INSPECTION)).await?.pop() {
        Some((pid, false, false)) => return Ok((connection, pid)),
        Some((_, true, _)) => Trouble::Away("it is a standby, or read-only".into()),
        _ => shared_session(),
    };
    connection.close().await;
    Err(trouble)
}

/// Fails if the pooler lends the session of `first` to a second client, or does not keep it for `first`.
async fn test_pooler(login: &Login<'_>, first: &mut Connection, pid: i32) -> Result<(), Trouble> {
    if let Ok(second) = timeout(POOL_WAIT, open_session(login)).await {
        second?.0.close().await;
    }
    // A pooler that hands out its sessions in turn may give the right one once.
    for _ in 0..2 {
        if first.fetch::<(String,)>(&Statement::new(MARK)).await? != [(pid.to_string(),)] {
            return Err(shared_session());
        }
    }
    Ok(())
}

use brine_functions::{Context, Result, arguments};
use brine_system::accounts::{Account, User};
use brine_value::{Map, Value};

use crate::handles::Reads;
use crate::registry::register_functions;
use crate::shared::checksum::Algorithm;
use crate::ssh::known::{self, Entry, Server};
use crate::ssh::{KeyFile, authorized};

register_functions! {
    /// A user's authorized keys, each with its type, options, comment and fingerprint.
    "ssh.auth_keys" => auth_keys, Bare;
    /// A server's entries in a file of known hosts, or null.
    "ssh.get_known_host_entries" => get_known_host_entries, Bare;
    /// The host keys that a server presents, or null.
    "ssh.recv_known_host_entries" => recv_known_host_entries, Bare;
}

arguments! {
    struct Authorized {
        /// The user.
        user: String,
        /// The file, relative to the user's home.
        config: String = ".ssh/authorized_keys".into(),
        /// The hash for fingerprints.
        fingerprint_hash_type: Algorithm = Algorithm::Sha256,
    }

    struct Stored {
        /// Whose file it is; null for the machine's.
        user: Option<String>,
        /// The server.
        hostname: String,
        /// The file, relative to the user's home.
        config: Option<String>,
        /// The server's port.
        port: Option<u16>,
        /// The hash for fingerprints.
        fingerprint_hash_type: Algorithm = Algorithm::Sha256,
    }

    struct Scan {
        /// The server.
        hostname: String,
        /// The only type of key to ask for.
        enc: Option<String>,
        /// The server's port.
        port: Option<u16>,
        /// Whether to hash the server's name.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the server.
        timeout: u32 = 5,
        /// The hash for fingerprints.
        fingerprint_hash_type: Algorithm = Algorithm::Sha256,
    }
}

fn auth_keys(_: &Context, query: Authorized) -> Result<Map> {
    let Some(user) = User::named(&query.user)? else { return Ok(Map::new()) };
    let file = KeyFile::open(Some(user), &query.config)?;
    Ok(authorized::keys(&file.text).map(|key| (key.blob.clone(), key.describe(query.fingerprint_hash_type))).collect())
}

fn described(entries: impl IntoIterator<Item = Entry>, algorithm: Algorithm) -> Option<Value> {
    Some(entries.into_iter().map(|entry| entry.describe(Some(algorithm))).collect()).filter(Value::is_truthy)
}

fn get_known_host_entries(context: &Context, query: Stored) -> Result<Option<Value>> {
    let file = known::open(query.user.as_deref().map(User::require).transpose()?, query.config.as_deref())?;
    let stored = Server::new(&query.hostname, query.port)?.stored(&context.reader(), &file.path)?;
    Ok(described(stored.into_iter().map(|(_, entry)| entry), query.fingerprint_hash_type))
}

fn recv_known_host_entries(context: &Context, query: Scan) -> Result<Option<Value>> {
    let server = Server::new(&query.hostname, query.port)?;
    let entries = server.scan(&context.reader(), query.enc.as_deref(), query.hash_known_hosts, query.timeout)?;
    Ok(described(entries, query.fingerprint_hash_type))
}

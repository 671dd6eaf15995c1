//! The addresses in a network that accept a connection on an SSH port.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::{io, panic, slice, thread};

use ipnet::IpNet;

use crate::entry::{Entry, Inventory};
use crate::{Error, Settings, Target};

const MAX_ADDRESSES: usize = 1 << 16;
const PROBES_AT_ONCE: usize = 128;

pub(super) fn scan(settings: &Settings, target: &Target) -> Result<Inventory, Error> {
    let place = target.place();
    let addresses = addresses(target).map_err(|problem| place.error(problem))?;
    let found = probe_all(&addresses, settings).map_err(|error| place.error(format!("the scan failed: {error}")))?;
    let entry = |open: SocketAddr| {
        let mut entry = Entry::new(&open.ip().to_string(), place.clone());
        entry.set("host", open.ip().to_string());
        entry.set("port", open.port());
        entry
    };
    Ok(Inventory { entries: found.into_iter().map(entry).collect(), ..Inventory::default() })
}

fn addresses(target: &Target) -> Result<Vec<IpAddr>, String> {
    let networks = match target {
        Target::Glob(network) => slice::from_ref(network),
        Target::List(networks) => networks,
        Target::Regex(_) | Target::Nodegroup(_) => {
            return Err("a scan takes addresses or networks, not -E or -N".into());
        }
    };
    let mut addresses = Vec::new();
    for text in networks {
        let network = text.parse::<IpAddr>().map(IpNet::from).or_else(|_| text.parse());
        let network = network
            .map_err(|_| format!("a scan needs an address or a network, such as 10.0.0.0/24; found '{text}'"))?;
        addresses.extend(network.hosts().take(MAX_ADDRESSES + 1));
        if addresses.len() > MAX_ADDRESSES {
            return Err(format!("a scan covers {MAX_ADDRESSES} addresses at most"));
        }
    }
    Ok(addresses)
}

fn probe_all(addresses: &[IpAddr], settings: &Settings) -> io::Result<Vec<SocketAddr>> {
    thread::scope(|scope| {
        let start = |share: &'_ [IpAddr]| {
            let share = share.to_vec();
            thread::Builder::new().spawn_scoped(scope, move || {
                share
                    .into_iter()
                    .filter_map(|address| probe(address, settings).transpose())
                    .collect::<io::Result<Vec<_>>>()
            })
        };
        let shares = addresses.chunks(addresses.len().div_ceil(PROBES_AT_ONCE).max(1));
        let mut found = Vec::new();
        for worker in shares.map(start).collect::<io::Result<Vec<_>>>()? {
            found.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(found)
    })
}

/// The last of the ports that is open, as in Salt.
fn probe(address: IpAddr, settings: &Settings) -> io::Result<Option<SocketAddr>> {
    use ErrorKind::{ConnectionRefused, ConnectionReset, HostUnreachable, NetworkUnreachable, TimedOut};
    for &port in settings.scan_ports.iter().rev() {
        let socket = SocketAddr::new(address, port);
        match TcpStream::connect_timeout(&socket, settings.scan_timeout) {
            Ok(_) => return Ok(Some(socket)),
            Err(error) => match error.kind() {
                ConnectionRefused | ConnectionReset | HostUnreachable | NetworkUnreachable | TimedOut => {}
                // A fault on this side, such as too many open files, must not pass for an absent host.
                _ => return Err(error),
            },
        }
    }
    Ok(None)
}

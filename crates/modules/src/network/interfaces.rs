//! Interfaces and their addresses, as the kernel lists them.

use std::net::IpAddr;

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

#[derive(Default)]
pub struct Interface {
    pub name: String,
    pub is_up: bool,
    pub hardware_address: Option<String>,
    pub addresses: Vec<Address>,
}

pub struct Address {
    /// The address, with the length of its prefix.
    pub net: IpNet,
    pub broadcast: Option<IpAddr>,
    pub label: String,
}

fn ip(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

impl Address {
    fn of(entry: &InterfaceAddress) -> Option<Self> {
        let own = ip(entry.address)?;
        Some(Self {
            net: ip(entry.netmask).and_then(|mask| IpNet::with_netmask(own, mask).ok()).unwrap_or(own.into()),
            broadcast: ip(entry.broadcast).filter(|broadcast| *broadcast != own && !broadcast.is_unspecified()),
            label: entry.interface_name.clone(),
        })
    }
}

pub fn all() -> Vec<Interface> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for entry in getifaddrs().into_iter().flatten() {
        // `eth0:1` is a label on one of eth0's addresses.
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        let position = interfaces.iter().position(|known| known.name == name).unwrap_or_else(|| {
            let is_up = entry.flags.contains(InterfaceFlags::IFF_UP);
            interfaces.push(Interface { name: name.to_owned(), is_up, ..Interface::default() });
            interfaces.len() - 1
        });
        let interface = &mut interfaces[position];
        interface.addresses.extend(Address::of(&entry));
        if let Some(bytes) = entry.address.and_then(|address| address.as_link_addr()?.addr()) {
            interface.hardware_address = Some(bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
    }
    interfaces
}

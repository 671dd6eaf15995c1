//! Interfaces, addresses and gateways.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use brine_system::fs::read_or_empty;
use brine_value::{Map, Value, map};

use crate::network::interfaces::{self, Interface};

pub fn collect() -> Map {
    let interfaces = interfaces::all();
    let addresses = |interface: &Interface| Vec::from_iter(interface.addresses.iter().map(|own| own.net.addr()));
    let by_interface = |keep: fn(&&IpAddr) -> bool| -> Map {
        interfaces.iter().map(|interface| (&interface.name, texts(addresses(interface).iter().filter(keep)))).collect()
    };
    let all: BTreeSet<_> = interfaces.iter().flat_map(addresses).collect();
    let hardware =
        interfaces.iter().filter_map(|interface| Some((&interface.name, interface.hardware_address.as_ref()?)));
    let gateways =
        [ipv4_gateway(&read_or_empty("/proc/net/route")), ipv6_gateway(&read_or_empty("/proc/net/ipv6_route"))];
    // Salt has true for a default route that names no gateway.
    let [ip4_gw, ip6_gw] = gateways.map(|gateway| match gateway {
        Some(address) if !address.is_unspecified() => Value::from(address.to_string()),
        other => other.is_some().into(),
    });
    map! {
        "ipv4" => texts(all.iter().filter(|address| address.is_ipv4())),
        "ipv6" => texts(all.iter().filter(|address| address.is_ipv6())),
        "ip_interfaces" => by_interface(|_| true),
        "ip4_interfaces" => by_interface(|address| address.is_ipv4()),
        "ip6_interfaces" => by_interface(|address| address.is_ipv6()),
        "hwaddr_interfaces" => Map::from_iter(hardware),
        "ip_gw" => gateways.iter().any(Option::is_some),
        "ip4_gw" => ip4_gw,
        "ip6_gw" => ip6_gw,
    }
}

pub fn texts<'a>(addresses: impl Iterator<Item = &'a IpAddr>) -> Value {
    addresses.map(IpAddr::to_string).collect()
}

fn ipv4_gateway(routes: &str) -> Option<IpAddr> {
    routes.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", gateway, _, _, _, _, "00000000", ..] => {
            Some(Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes()).into())
        }
        _ => None,
    })
}

fn ipv6_gateway(routes: &str) -> Option<IpAddr> {
    routes.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00", _, _, gateway, .., device] if device != "lo" => {
            Some(Ipv6Addr::from(u128::from_str_radix(gateway, 16).ok()?).into())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loopback_interface_is_found() {
        let grains = collect();
        assert_eq!(grains["ip4_interfaces"].get("lo").unwrap().as_list().unwrap()[0], "127.0.0.1".into());
        assert_eq!(grains["hwaddr_interfaces"].get("lo"), Some(&"00:00:00:00:00:00".into()));
    }

    #[test]
    fn only_a_default_route_gives_the_gateway() {
        let routes =
            "eth0 000200C0 00000000 0001 0 0 0 00FFFFFF 0 0 0\neth0 00000000 0A01010A 0003 0 0 0 00000000 0 0 0";
        assert_eq!(ipv4_gateway(routes), "10.1.1.10".parse().ok());
        assert_eq!(ipv6_gateway("0 00 0 00 0 ffffffff 1 0 00200200 lo"), None);
    }
}

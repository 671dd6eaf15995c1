//! Matching by address.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use brine_value::{Map, Value};
use ipnet::IpNet;

use crate::{Error, Result, fail};

/// A subnet, or a single address.
#[derive(Debug)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let with_netmask = || {
            let (address, mask) = text.split_once('/')?;
            IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
        };
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok().or_else(with_netmask);
        match network {
            Some(network) if network == network.trunc() => Ok(Self(network)),
            Some(network) => fail!("'{text}' has host bits set; did you mean '{}'?", network.trunc()),
            None => fail!("'{text}' is neither an IP address nor a subnet"),
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Network {
    /// Whether one of the addresses in a host's grains lies inside.
    pub fn holds_any_of(&self, grains: &Map) -> bool {
        let listed = ["ipv4", "ipv6"].into_iter().filter_map(|grain| grains.get(grain)?.as_list()).flatten();
        let mut addresses = listed.filter_map(Value::as_str).filter_map(|text| text.parse::<IpAddr>().ok());
        addresses.any(|address| self.0.contains(&address))
    }
}

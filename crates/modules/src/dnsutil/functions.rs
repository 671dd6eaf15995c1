use std::net::IpAddr;

use brine_functions::arguments::Unsupported;
use brine_functions::{Context, Result, arguments};
use brine_value::Value;

use crate::registry::register_functions;
use crate::shared::dns::resolve;

register_functions! {
    /// The IPv4 addresses of a name.
    "dnsutil.A" => |_: &Context, query: Lookup| query.addresses(IpAddr::is_ipv4), Bare;
    /// The IPv6 addresses of a name.
    "dnsutil.AAAA" => |_: &Context, query: Lookup| query.addresses(IpAddr::is_ipv6), Bare;
}

arguments! {
    struct Lookup {
        /// The name.
        host: String,
        _nameserver: Unsupported,
    }
}

impl Lookup {
    fn addresses(&self, family: fn(&IpAddr) -> bool) -> Result<Value> {
        Ok(resolve(&self.host)?.into_iter().filter(family).map(|address| address.to_string()).collect())
    }
}

//! Salt's filters for IP and MAC addresses.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::Table;
use crate::error::bail;
use crate::limits::{check_items, collect};
use crate::object::Optional;
use crate::{Args, Dict, Object, Result, View};

pub(super) const FILTERS: &Table = &[
    ("is_ip", |value, args| is_address(value, args, &[4, 6])),
    ("is_ipv4", |value, args| is_address(value, args, &[4])),
    ("is_ipv6", |value, args| is_address(value, args, &[6])),
    ("ipaddr", |value, args| addresses(value, args, &[4, 6])),
    ("ipv4", |value, args| addresses(value, args, &[4])),
    ("ipv6", |value, args| addresses(value, args, &[6])),
    ("ip_host", |value, args| for_each(value, args, |address| Ok(address.net.to_string().into()))),
    ("network_hosts", |value, args| for_each(value, args, hosts)),
    ("network_size", |value, args| for_each(value, args, |address| address.size().map(Object::Int))),
    ("filter_by_networks", filter_by_networks),
    ("ipwrap", wrap),
    ("mac_str_to_bytes", mac_to_bytes),
];

/// The names of each class that `options` can ask for, and its networks.
const CLASSES: &[(&[&str], &str)] = &[
    (&["loopback", "lo"], "127.0.0.0/8 ::1"),
    (&["link-local", "link_local", "linklocal", "ll"], "169.254.0.0/16 fe80::/10"),
    (&["site-local", "site_local", "sl"], "fec0::/10"),
    (&["multicast"], "224.0.0.0/4 ff00::/8"),
    (&["unspecified"], "0.0.0.0 ::"),
    (&["reserved"], "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9"),
];
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";

/// Returns whether Python counts an address as private, which takes in every range that is reserved.
pub fn is_private_address(address: IpAddr) -> bool {
    is_in(address.to_canonical(), PRIVATE)
}

fn is_in(address: IpAddr, networks: &str) -> bool {
    networks.split(' ').filter_map(Address::parse).any(|network| network.net.contains(&address))
}

/// An address, perhaps with the length of its network's prefix.
#[derive(Clone, Copy)]
struct Address {
    net: IpNet,
    has_prefix: bool,
}

impl From<IpAddr> for Address {
    fn from(ip: IpAddr) -> Self {
        Self { net: ip.into(), has_prefix: false }
    }
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let Some((ip, mask)) = text.split_once('/') else { return text.parse::<IpAddr>().ok().map(Self::from) };
        let net = match mask.parse() {
            Ok(length) => IpNet::new(ip.parse().ok()?, length),
            Err(_) => IpNet::with_netmask(ip.parse().ok()?, IpAddr::V4(mask.parse().ok()?)),
        };
        Some(Self { net: net.ok()?, has_prefix: true })
    }

    fn of(value: &Object) -> Option<Self> {
        match value {
            Object::Int(number) => {
                let narrow = u32::try_from(*number).map(|bits| IpAddr::V4(bits.into()));
                narrow.or_else(|_| u128::try_from(*number).map(|bits| IpAddr::V6(bits.into()))).ok().map(Self::from)
            }
            _ => Self::parse(value.as_str()?),
        }
    }

    fn required(value: &Object) -> Result<Self> {
        let Some(address) = Self::of(value) else { bail!("{} is not an IP address or network", value.repr()?) };
        Ok(address)
    }

    fn ip(self) -> IpAddr {
        self.net.addr()
    }

    fn version(self) -> i128 {
        if self.ip().is_ipv4() { 4 } else { 6 }
    }

    fn size(self) -> Result<i128> {
        let Some(size) = 2_i128.checked_pow((self.net.max_prefix_len() - self.net.prefix_len()).into()) else {
            bail!("the size of {self} does not fit in 128 bits")
        };
        Ok(size)
    }

    fn is_of_class(self, class: &str) -> Result<bool> {
        match class {
            "private" => Ok(is_private_address(self.ip())),
            "public" | "global" => Ok(!is_private_address(self.ip())),
            _ => match CLASSES.iter().find(|(names, _)| names.contains(&class)) {
                Some((_, networks)) => Ok(is_in(self.ip(), networks)),
                None => bail!("unknown option '{class}'"),
            },
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_prefix { self.net.fmt(out) } else { self.ip().fmt(out) }
    }
}

fn is_many(value: &Object) -> bool {
    matches!(value, Object::List(_) | Object::Tuple(_) | Object::View(View::Generator, _))
}

/// The addresses in `value`, one version after the other, that are of every class in `options`.
fn select(value: &Object, options: &Option<Object>, versions: &[i128]) -> Result<Vec<Address>> {
    let candidates = if is_many(value.defined()?) { value.items()? } else { vec![value.clone()] };
    let classes: Vec<_> = options.str_or("")?.split(',').map(str::trim).filter(|class| !class.is_empty()).collect();
    let mut selected = Vec::new();
    for address in candidates.iter().filter_map(Address::of).filter(|address| versions.contains(&address.version())) {
        if classes.iter().try_fold(true, |so_far, class| address.is_of_class(class).map(|is| is && so_far))? {
            selected.push(address);
        }
    }
    selected.sort_by_key(|address| address.version());
    Ok(selected)
}

fn is_address(value: &Object, args: Args, versions: &[i128]) -> Result<Object> {
    Ok((!select(value, &args.optional("options")?, versions)?.is_empty() && !is_many(value)).into())
}

fn addresses(value: &Object, args: Args, versions: &[i128]) -> Result<Object> {
    let mut found = select(value, &args.optional("options")?, versions)?.into_iter().map(|address| address.to_string());
    Ok(if is_many(value) { found.collect() } else { found.next().into() })
}

fn for_each(value: &Object, args: Args, describe: fn(Address) -> Result<Object>) -> Result<Object> {
    let ([], [options, version]) = args.bind([], ["options", "version"])?;
    let found = select(value, &options, &[version.int_or(4)?, version.int_or(6)?])?;
    let mut described = found.into_iter().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(if is_many(value) && !described.is_empty() { described.into() } else { described.pop().into() })
}

/// The addresses of a network, less its own and its broadcast address where it has room for those.
fn hosts(network: Address) -> Result<Object> {
    let size = network.size()?.unsigned_abs();
    check_items(usize::try_from(size).unwrap_or(usize::MAX))?;
    // `ipnet` counts an IPv6 network's own address as a host, and Python does not.
    let hosts = network.net.hosts().skip((network.ip().is_ipv6() && size > 2).into());
    collect(hosts.map(|host| host.to_string())).map(Object::from)
}

fn filter_by_networks(value: &Object, args: Args) -> Result<Object> {
    let networks = match args.one("networks")? {
        Object::None => return Ok(value.clone()),
        networks => networks.items()?.iter().map(Address::required).collect::<Result<Vec<_>>>()?,
    };
    let filter = |ips: &Object| {
        let kept = crate::List::default();
        for ip in ips.items()? {
            let address = Address::required(&ip)?;
            kept.extend(vec![ip; networks.iter().filter(|network| network.net.contains(&address.ip())).count()])?;
        }
        Ok(Object::List(kept))
    };
    let Object::Dict(interfaces) = value else { return filter(value) };
    let filtered = Dict::default();
    interfaces.entries().into_iter().try_for_each(|(name, ips)| filtered.insert(name, filter(&ips)?))?;
    Ok(filtered.into())
}

/// Puts IPv6 addresses in brackets.
fn wrap(value: &Object, args: Args) -> Result<Object> {
    let wrap_one = |item: &Object| match Address::of(item) {
        Some(address) if address.ip().is_ipv6() => format!("[{address}]").into(),
        _ => item.clone(),
    };
    args.none()?;
    Ok(if is_many(value) { value.items()?.iter().map(wrap_one).collect() } else { wrap_one(value) })
}

fn mac_to_bytes(value: &Object, args: Args) -> Result<Object> {
    let text = args.none().and(value.need_str())?;
    let digits: String = text.chars().filter(char::is_ascii_hexdigit).collect();
    match u64::from_str_radix(&digits, 16) {
        Ok(number) if digits.len() == 12 && [12, 17].contains(&text.len()) => {
            Ok(Object::bytes(&number.to_be_bytes()[2..]))
        }
        _ => bail!("{value:?} is not a MAC address"),
    }
}

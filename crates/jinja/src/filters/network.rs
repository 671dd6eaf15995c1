//! Salt's filters for IP and MAC addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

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
    ("ip_host", |value, args| for_each(value, args, |address| Ok(address.with_prefix().to_string().into()))),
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
    (&["private"], PRIVATE),
];
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";

/// An address, perhaps with the length of its network's prefix.
#[derive(Clone, Copy)]
struct Address {
    ip: IpAddr,
    prefix: Option<u32>,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let Some((ip, mask)) = text.split_once('/') else { return Some(Self { ip: text.parse().ok()?, prefix: None }) };
        let netmask =
            || mask.parse().ok().map(Ipv4Addr::to_bits).filter(|bits| bits.leading_ones() == bits.count_ones());
        let address =
            Self { ip: ip.parse().ok()?, prefix: mask.parse().ok().or_else(|| netmask().map(u32::count_ones)) };
        (address.prefix? <= address.width()).then_some(address)
    }

    fn of(value: &Object) -> Option<Self> {
        match value {
            Object::Int(number) => {
                let wide = || u128::try_from(*number).ok().map(|bits| Ipv6Addr::from(bits).into());
                Some(Self {
                    ip: u32::try_from(*number).ok().map(|bits| Ipv4Addr::from(bits).into()).or_else(wide)?,
                    prefix: None,
                })
            }
            _ => Self::parse(value.as_str()?),
        }
    }

    fn required(value: &Object) -> Result<Self> {
        let Some(address) = Self::of(value) else { bail!("{} is not an IP address or network", value.repr()?) };
        Ok(address)
    }

    fn version(self) -> i128 {
        if self.ip.is_ipv4() { 4 } else { 6 }
    }

    fn width(self) -> u32 {
        if self.ip.is_ipv4() { 32 } else { 128 }
    }

    fn with_prefix(self) -> Self {
        Self { prefix: self.prefix.or(Some(self.width())), ..self }
    }

    fn host_bits(self) -> u32 {
        self.prefix.map_or(0, |prefix| self.width() - prefix)
    }

    fn bits(self) -> u128 {
        match self.ip {
            IpAddr::V4(ip) => ip.to_bits().into(),
            IpAddr::V6(ip) => ip.to_bits(),
        }
    }

    fn size(self) -> Result<i128> {
        let Some(size) = 2_i128.checked_pow(self.host_bits()) else {
            bail!("the size of {self} does not fit in 128 bits")
        };
        Ok(size)
    }

    fn contains(self, other: Self) -> bool {
        self.version() == other.version() && (self.bits() ^ other.bits()).unbounded_shr(self.host_bits()) == 0
    }

    fn is_in(self, networks: &str) -> bool {
        networks.split(' ').filter_map(Self::parse).any(|network| network.contains(self))
    }

    fn is_of_class(self, class: &str) -> Result<bool> {
        match CLASSES.iter().find(|(names, _)| names.contains(&class)) {
            Some((_, networks)) => Ok(self.is_in(networks)),
            None if ["public", "global"].contains(&class) => Ok(!self.is_in(PRIVATE)),
            None => bail!("unknown option '{class}'"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ip.fmt(out)?;
        self.prefix.map_or(Ok(()), |prefix| write!(out, "/{prefix}"))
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
    let usable = if size <= 2 { 0..size } else { 1..size - u128::from(network.ip.is_ipv4()) };
    let host = |offset| match (network.ip, network.bits() & !(size - 1) | offset) {
        (IpAddr::V4(_), bits) => Ipv4Addr::from(bits as u32).to_string(),
        (IpAddr::V6(_), bits) => Ipv6Addr::from(bits).to_string(),
    };
    collect(usable.map(host)).map(Object::from)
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
            kept.extend(vec![ip; networks.iter().filter(|network| network.contains(address)).count()])?;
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
        Some(address) if address.ip.is_ipv6() => format!("[{address}]").into(),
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

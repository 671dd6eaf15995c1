//! The values that OpenSSH's options take.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

/// What to do with a host key that the known-hosts files do not vouch for. A revoked key is always refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HostKeyPolicy {
    /// Ask about a new host if the [`Connector`](crate::Connector) can, and else refuse it.
    #[default]
    Ask,
    Strict,
    /// Record the key of a new host; refuse a changed one.
    AcceptNew,
    /// Record the key of a new host; go on with a changed one, but send that host no password.
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginMethod {
    PublicKey,
    Password,
    KeyboardInteractive,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressFamily {
    #[default]
    Any,
    V4,
    V6,
}

/// A port on the host that leads to `host` and `port`, as seen from here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteForward {
    pub listen_address: String,
    pub listen_port: u16,
    pub host: String,
    pub port: u16,
}

/// Says after how much data, or time, the keys of a connection are renewed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RekeyLimit {
    pub bytes: Option<usize>,
    pub time: Option<Duration>,
}

/// Parsers say what they expected when they fail.
pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) fn split(option: &str) -> Option<(&str, &str)> {
    let option = option.trim();
    let (key, rest) = option.split_at(option.find(|c: char| c == '=' || c.is_whitespace())?);
    let rest = rest.trim_start();
    let value = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    (!value.is_empty()).then_some((key, value))
}

/// Removes a shell's quoting from text that is one word to a shell, since Salt passes options through one. Backslashes
/// alone stay, as in `DOMAIN\user`, unless they keep blanks within the word.
pub(super) fn unquote(text: &str) -> Cow<'_, str> {
    let is_quoted = text.starts_with(['"', '\'']) || (text.contains("\\ ") && !text.contains("=\""));
    match shlex::split(text).filter(|_| is_quoted).as_deref() {
        Some([word]) => word.clone().into(),
        _ => text.into(),
    }
}

/// Splits `A=b -o C=d`, which is two options in Salt.
pub(super) fn several_options(text: &str) -> Option<Vec<String>> {
    let words = shlex::split(text).filter(|words| words.len() > 2 && words.len() % 2 == 1)?;
    let is_list = words.iter().skip(1).step_by(2).all(|word| word == "-o");
    (is_list && words.iter().step_by(2).all(|word| word.contains('='))).then(|| words.into_iter().step_by(2).collect())
}

/// Reads `1G`, `500M 1h` or `default none`. `ssh -G` spells a default as zero.
pub(super) fn rekey_limit(value: &str) -> Parsed<RekeyLimit> {
    let (size, time) = value.split_once(char::is_whitespace).unwrap_or((value, "none"));
    let unit = [('k', 10), ('m', 20), ('g', 30), ('t', 40)];
    let (count, shift) =
        unit.iter().find_map(|&(unit, shift)| Some((size.strip_suffix(unit)?, shift))).unwrap_or((size, 0));
    let count: f64 =
        if size == "default" { 0.0 } else { count.parse().map_err(|_| "a size such as 1G, then a time")? };
    let bytes = Some((count * 2f64.powi(shift)) as usize).filter(|&bytes| bytes > 0);
    Ok(RekeyLimit { bytes, time: duration(time.trim())? })
}

pub(super) fn flag(word: &str) -> Parsed<bool> {
    match word {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => Err("yes or no"),
    }
}

pub(super) fn number<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| "a whole number")
}

/// `90`, `90s` or `1m30s`; zero and `none` turn the feature off.
pub(super) fn duration(word: &str) -> Parsed<Option<Duration>> {
    const UNITS: [(char, u64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    if word == "none" {
        return Ok(None);
    }
    let mut seconds = 0;
    for part in word.split_inclusive(char::is_alphabetic) {
        let unit = UNITS.iter().find_map(|&(unit, scale)| Some((part.strip_suffix(unit)?, scale)));
        let (count, scale) = unit.unwrap_or((part, 1));
        seconds += u64::from(number::<u32>(count).map_err(|_| "a time such as 30 or 2m")?) * scale;
    }
    Ok((seconds > 0).then(|| Duration::from_secs(seconds)))
}

pub(super) fn address_family(word: &str) -> Parsed<AddressFamily> {
    match word {
        "any" => Ok(AddressFamily::Any),
        "inet" => Ok(AddressFamily::V4),
        "inet6" => Ok(AddressFamily::V6),
        _ => Err("any, inet or inet6"),
    }
}

pub(super) fn policy(word: &str) -> Parsed<HostKeyPolicy> {
    match word {
        "yes" | "true" => Ok(HostKeyPolicy::Strict),
        "ask" => Ok(HostKeyPolicy::Ask),
        "accept-new" => Ok(HostKeyPolicy::AcceptNew),
        "no" | "false" | "off" => Ok(HostKeyPolicy::Off),
        _ => Err("yes, ask, accept-new or no"),
    }
}

/// Leaves out the methods that the built-in client lacks.
pub(super) fn methods(list: &str) -> Vec<LoginMethod> {
    let known = list.split(',').filter_map(|name| match name.trim() {
        "publickey" => Some(LoginMethod::PublicKey),
        "password" => Some(LoginMethod::Password),
        "keyboard-interactive" => Some(LoginMethod::KeyboardInteractive),
        _ => None,
    });
    known.collect()
}

pub(super) fn port(word: &str) -> Parsed<u16> {
    word.parse().ok().filter(|&port| port > 0).ok_or("a port from 1 to 65535")
}

/// Words separated by blanks, where double quotes keep one together.
pub(super) fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    })
}

/// Fields separated by colons or blanks, where brackets keep an IPv6 address together.
fn fields(value: &str) -> Vec<&str> {
    let mut bracketed = false;
    let separates = |c: char| {
        bracketed = c == '[' || (bracketed && c != ']');
        !bracketed && (c == ':' || c.is_whitespace())
    };
    value.split(separates).filter(|field| !field.is_empty()).map(|field| field.trim_matches(['[', ']'])).collect()
}

/// The user, host and port of `[ssh://][user@]host[:port]`.
pub(super) fn hop(value: &str) -> Parsed<(Option<&str>, &str, Option<&str>)> {
    let value = value.trim().trim_start_matches("ssh://");
    let (user, address) = value.rsplit_once('@').map_or((None, value), |(user, address)| (Some(user), address));
    match fields(address)[..] {
        [host] => Ok((user, host, None)),
        [host, number] if port(number).is_ok() => Ok((user, host, Some(number))),
        _ => Err("a list of [user@]host[:port]"),
    }
}

pub(super) fn remote_forward(value: &str) -> Parsed<RemoteForward> {
    let (listen_address, listen_port, host, target_port) = match fields(value)[..] {
        [listen_port, host, port] => ("localhost", listen_port, host, port),
        ["*", listen_port, host, port] => ("", listen_port, host, port),
        [address, listen_port, host, port] => (address, listen_port, host, port),
        _ => return Err("[address:]port:host:port"),
    };
    Ok(RemoteForward {
        listen_address: listen_address.to_owned(),
        listen_port: port(listen_port)?,
        host: host.to_owned(),
        port: port(target_port)?,
    })
}

pub(super) fn variables(value: &str) -> Parsed<Vec<(String, String)>> {
    let mut quoted = false;
    let separates = |c: char| {
        quoted ^= c == '"';
        !quoted && c.is_whitespace()
    };
    let pairs = value.split(separates).filter(|pair| !pair.is_empty()).map(|pair| pair.replace('"', ""));
    let parsed = pairs.map(|pair| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
    parsed.collect::<Option<_>>().ok_or("a list of NAME=value")
}

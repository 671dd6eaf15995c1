//! The values that OpenSSH's options take.

use std::str::FromStr;
use std::time::Duration;

use super::options::{AddressFamily, HostKeyPolicy, LoginMethod, RemoteForward, SshOptions, local_user};

/// Parsers say what they expected when they fail.
pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) fn split(option: &str) -> Option<(&str, &str)> {
    let option = option.trim();
    let (key, rest) = option.split_at(option.find(|c: char| c == '=' || c.is_whitespace())?);
    let rest = rest.trim_start();
    let value = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    (!value.is_empty()).then_some((key, value))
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
    const UNITS: [(char, u64); 3] = [('s', 1), ('m', 60), ('h', 3600)];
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

pub(super) fn methods(list: &str) -> Parsed<Vec<LoginMethod>> {
    let known = list.split(',').filter_map(|name| match name.trim() {
        "publickey" => Some(LoginMethod::PublicKey),
        "password" => Some(LoginMethod::Password),
        "keyboard-interactive" => Some(LoginMethod::KeyboardInteractive),
        _ => None,
    });
    Some(known.collect::<Vec<_>>())
        .filter(|methods| !methods.is_empty())
        .ok_or("a list with publickey, password or keyboard-interactive")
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

/// Fills in the `%` tokens.
pub(super) fn expand(template: &str, options: &SshOptions) -> Parsed<String> {
    let mut text = String::new();
    let mut chars = template.chars();
    while let Some(c) = chars.next() {
        match if c == '%' { chars.next() } else { Some('%') } {
            Some('%') => text.push(c),
            Some('d') => {
                text += &std::env::home_dir().ok_or("no ~ or %d, as there is no home folder")?.to_string_lossy()
            }
            Some('h') => text += options.bare_host(),
            Some('k') => text += options.host_key_alias.as_ref().unwrap_or(&options.alias),
            Some('n') => text += &options.alias,
            Some('p') => text += &options.port.to_string(),
            Some('r') => text += &options.user,
            Some('u') => text += &local_user().ok_or("no %u, as USER is not set")?,
            _ => return Err("no tokens but %d, %h, %k, %n, %p, %r, %u and %%"),
        }
    }
    Ok(text)
}

//! Reads a web address as curl does, and follows a `Location` from it.

use brine_functions::{Error, Result, fail};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

/// People type these in a path, and a request line cannot hold them.
const NEEDS_ENCODING: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub struct Address {
    /// It has no login and no fragment.
    pub uri: Uri,
    /// This is `name:password`, percent-decoded.
    pub login: Option<Vec<u8>>,
}

impl Address {
    /// No error shows the address, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) =
            text.split_once("://").map_or_else(Default::default, |(it, rest)| (it.to_lowercase(), rest));
        if scheme != "http" && scheme != "https" {
            fail!("expected an address that starts with http:// or https://");
        }
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, server) = authority.rsplit_once('@').map_or((None, authority), |(login, it)| (Some(login), it));
        let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
        let target = without_dots(path) + query;
        let uri = format!("{scheme}://{server}{}", utf8_percent_encode(&target, NEEDS_ENCODING)).parse::<Uri>().ok();
        // Otherwise a bad port would be taken for the usual one.
        let has_server = |uri: &Uri| uri.port().is_some() || uri.host() == Some(server.trim_end_matches(':'));
        let uri = uri.filter(has_server).ok_or_else(|| {
            Error::new("the host or the port is not valid; in a password, write '/' as %2F, '?' as %3F and '#' as %23")
        })?;
        let decode = |login: &str| {
            let (name, password) = login.split_once(':').unwrap_or((login, ""));
            percent_decode_str(name).chain([b':']).chain(percent_decode_str(password)).collect()
        };
        Ok(Self { uri, login: login.map(decode) })
    }

    /// Returns the address that `location` stands for in an answer from this one.
    pub fn join(&self, location: &str) -> Result<Self> {
        let (scheme, path) = (self.uri.scheme_str().unwrap_or_default(), self.uri.path());
        let origin = format!("{scheme}://{}", self.uri.authority().map_or("", |server| server.as_str()));
        let has_scheme = location.find([':', '/', '?', '#']).is_some_and(|end| location[end..].starts_with(':'));
        Self::parse(&match location.as_bytes() {
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{scheme}:{location}"),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{path}{location}"),
            _ => format!("{origin}{}/{location}", path.rsplit_once('/').unwrap_or_default().0),
        })
    }

    /// Returns the scheme, the host and the port, all of which have to stay the same for a login to be sent on.
    pub fn origin(&self) -> (bool, String, u16) {
        let is_secure = self.uri.scheme_str() == Some("https");
        let port = self.uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        (is_secure, self.uri.host().unwrap_or_default().to_lowercase(), port)
    }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            other => kept.push(other),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_it_was_typed() {
        for (typed, uri, login) in [
            (
                "http://me:a%2Fb%23c@d@host:81/a b/é?q=1 2#top",
                "http://host:81/a%20b/%C3%A9?q=1%202",
                Some("me:a/b#c@d"),
            ),
            ("HTTPS://token@[::1]?a@b", "https://[::1]/?a@b", Some("token:")),
            ("http://host/a/../b/./c%2F", "http://host/b/c%2F", None),
        ] {
            let address = Address::parse(typed).unwrap();
            assert_eq!((address.uri.to_string(), address.login), (uri.into(), login.map(Vec::from)));
        }
        for typed in ["http://me:open/sesame@host/", "http://host:99999/", "http:///a", "file:///etc/sesame"] {
            assert!(!Address::parse(typed).err().unwrap().to_string().contains("sesame"));
        }
    }

    #[test]
    fn a_location_may_be_relative() {
        let base = Address::parse("https://host:81/a/b?old").unwrap();
        for (location, uri) in [
            ("c?at=1:2", "https://host:81/a/c?at=1:2"),
            ("../c d", "https://host:81/c%20d"),
            ("?new", "https://host:81/a/b?new"),
            ("/c", "https://host:81/c"),
            ("//other/c", "https://other/c"),
            ("http://other", "http://other/"),
        ] {
            assert_eq!(base.join(location).unwrap().uri, uri);
        }
    }
}

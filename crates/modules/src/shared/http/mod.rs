//! HTTP and HTTPS, as curl does them.

mod address;
mod client;
mod download;
mod proxy;
mod query;
mod tls;

use self::address::Address;
pub use self::download::Download;
pub(crate) use self::query::query_arguments;
pub use self::query::{Answer, Query, keep_trying, tls_settings};

pub fn is_web_address(address: &str) -> bool {
    address.starts_with("http://") || address.starts_with("https://")
}

/// An address fit for a message: without the name and password in it.
pub fn redact(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://").filter(|_| is_web_address(address)) else {
        return address.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // A password with a bare '/' in it makes the address invalid, and has to be hidden all the same.
    let with_login = if Address::parse(address).is_ok() { authority } else { rest };
    match with_login.rfind('@').and_then(|at| rest.get(at..)) {
        Some(from_at) => format!("{scheme}://<redacted>{from_at}"),
        None => address.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_login_is_redacted() {
        assert_eq!(redact("https://me:p@ss@example.org/a@b"), "https://<redacted>@example.org/a@b");
        assert_eq!(redact("https://example.org/a@b"), "https://example.org/a@b");
        assert_eq!(redact("https://me:p/ss@example.org/a"), "https://<redacted>@example.org/a");
    }
}

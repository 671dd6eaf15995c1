//! Checks certificates against revocation lists.

use std::time::Duration;

use brine_error::{Error, Result, fail};
use der::{DateTime, Tag};
use rustls::pki_types::CertificateRevocationListDer;

use crate::certificate::{Certificate, FOR_REVOCATION_LISTS, label};
use crate::encoding::{Extension, Item, Signed, malformed};
use crate::signature::{Outcome, check_signed};

struct List<'a> {
    signed: Signed<'a>,
    issuer: Item<'a>,
    issued: DateTime,
    expires: Option<DateTime>,
    serials: Vec<&'a [u8]>,
    /// A critical extension makes a list partial or a delta, so that absence from it proves nothing.
    is_complete: bool,
}

impl<'a> List<'a> {
    fn parse(encoded: &'a [u8]) -> der::Result<Self> {
        let signed = Signed::parse(encoded)?;
        let members = signed.body.members()?;
        let has_version = members.first().is_some_and(|first| first.tag() == Tag::Integer);
        let &[_, issuer, issued, ref optional @ ..] = &members[usize::from(has_version)..] else {
            return Err(malformed());
        };
        let mut list =
            Self { signed, issuer, issued: issued.time()?, expires: None, serials: Vec::new(), is_complete: true };
        for &item in optional {
            if item.is_time() {
                list.expires = Some(item.time()?);
            } else if item.tag() == Tag::Sequence {
                for entry in item.members()? {
                    list.serials.push(entry.members()?.first().ok_or_else(malformed)?.content());
                }
            } else {
                list.is_complete = Extension::list(item)?.iter().all(|extension| !extension.is_critical);
            }
        }
        Ok(list)
    }
}

/// Fails unless a current list of `issuer` is among `lists`, and none of its lists has `certificate`.
pub fn check(
    lists: &[CertificateRevocationListDer<'_>],
    certificate: &Certificate<'_>,
    issuer: &Certificate<'_>,
    now: Duration,
) -> Result<()> {
    let mut has_current = false;
    for list in lists {
        let list = List::parse(list).map_err(|cause| Error::during("a revocation list is malformed", cause))?;
        if list.issuer.whole != issuer.subject.whole
            || !issuer.allows(FOR_REVOCATION_LISTS)
            || check_signed(&list.signed, issuer.public_key) != Outcome::Valid
        {
            continue;
        }
        if list.serials.contains(&certificate.serial) {
            fail!("{certificate} has been revoked");
        }
        has_current |= list.is_complete
            && list.issued.unix_duration() <= now
            && list.expires.is_none_or(|expires| now <= expires.unix_duration());
    }
    if !has_current {
        fail!("there is no current and complete revocation list from {}", label(issuer.subject));
    }
    Ok(())
}

//! Searches for a chain of signatures from a server's certificate to a trusted one.

use std::time::Duration;

use brine_error::{Error, Result, fail};
use rustls::pki_types::CertificateRevocationListDer;

use crate::certificate::{Certificate, FOR_CERTIFICATES, FOR_HANDSHAKES, label};
use crate::signature::{Outcome, check_signed};
use crate::{names, revocation};

/// The search tries at most this many issuers, so that a server cannot keep it busy with certificates that cross.
const MOST_ATTEMPTS: usize = 64;

pub struct Search<'a> {
    pub trusted: &'a [Certificate<'a>],
    /// The server sent these along with its own.
    pub offered: &'a [Certificate<'a>],
    pub revocation_lists: &'a [CertificateRevocationListDer<'a>],
    /// This says where `trusted` came from, for messages.
    pub source: &'a str,
    pub host: Option<&'a str>,
    pub now: Duration,
}

impl<'a> Search<'a> {
    pub fn run(&self, leaf: &'a Certificate<'a>) -> Result<()> {
        self.check_alone(leaf)?;
        if !leaf.allows(FOR_HANDSHAKES) {
            fail!("{leaf} is not meant for a server");
        }
        let has_no_issuer_to_ask = self.revocation_lists.is_empty() || leaf.is_self_issued();
        if has_no_issuer_to_ask && self.trusted.iter().any(|trusted| trusted.encoded == leaf.encoded) {
            return Ok(());
        }
        self.extend(leaf, &[], &mut 0)
    }

    /// Tries each possible issuer of `top`, the trusted ones first. `below` starts with the server's certificate.
    fn extend(&self, top: &'a Certificate<'a>, below: &[&'a Certificate<'a>], attempts: &mut usize) -> Result<()> {
        let path = [below, &[top]].concat();
        let candidates = self.trusted.iter().map(|it| (it, true)).chain(self.offered.iter().map(|it| (it, false)));
        let mut first_failure = None;
        for (issuer, is_trusted) in candidates {
            if issuer.subject.whole != top.issuer.whole || path.iter().any(|used| used.encoded == issuer.encoded) {
                continue;
            }
            *attempts += 1;
            if *attempts > MOST_ATTEMPTS {
                fail!("the server's certificates form too many chains");
            }
            let linked = self.check_link(issuer, is_trusted, top, &path);
            match linked.and_then(|()| if is_trusted { Ok(()) } else { self.extend(issuer, &path, attempts) }) {
                Ok(()) => return Ok(()),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        Err(first_failure.unwrap_or_else(|| {
            let signer = if top.is_self_issued() { "itself, and".into() } else { label(top.issuer) + ", which" };
            Error::new(format!("{top} is not trusted: it is signed by {signer} is not in {}", self.source))
        }))
    }

    fn check_alone(&self, certificate: &Certificate<'_>) -> Result<()> {
        if self.now < certificate.not_before.unix_duration() {
            fail!("{certificate} is not valid before {}; is this machine's clock right?", certificate.not_before);
        }
        if self.now > certificate.not_after.unix_duration() {
            fail!("{certificate} expired at {}", certificate.not_after);
        }
        if let Some(extension) = certificate.unknown_critical_extension {
            fail!("{certificate} has the critical extension {extension}, which brine does not know");
        }
        if !certificate.is_for_servers {
            fail!("{certificate} is not meant for a server");
        }
        Ok(())
    }

    /// Checks that `issuer` signed `top`, which ends `path`, and that it was allowed to.
    fn check_link(
        &self,
        issuer: &Certificate<'_>,
        is_trusted: bool,
        top: &Certificate<'_>,
        path: &[&Certificate<'_>],
    ) -> Result<()> {
        let signer = label(issuer.subject);
        match check_signed(&top.signed, issuer.public_key) {
            Outcome::Valid => {}
            Outcome::Invalid => fail!("{top} is not trusted: its signature does not match the key of {signer}"),
            Outcome::Unsupported => fail!("{top} is signed with an algorithm that is too weak, or that brine lacks"),
        }
        // Only a trusted root may do without `basicConstraints`.
        let is_old_root = is_trusted && issuer.is_self_issued() && (issuer.is_version_1 || issuer.key_usage.is_some());
        if !issuer.is_authority.unwrap_or(is_old_root) || !issuer.allows(FOR_CERTIFICATES) {
            fail!("{top} is not trusted: it is signed by {signer}, which is no certificate authority");
        }
        self.check_alone(issuer)?;
        let authorities_below = || path.iter().skip(1).filter(|below| !below.is_self_issued());
        if issuer.path_length.is_some_and(|most| authorities_below().count() > most as usize) {
            fail!("{issuer} allows fewer authorities below it than this chain has");
        }
        path.iter().take(1).try_for_each(|leaf| names::check_constraints(issuer, leaf, self.host))?;
        authorities_below().try_for_each(|below| names::check_constraints(issuer, below, None))?;
        if self.revocation_lists.is_empty() {
            return Ok(());
        }
        revocation::check(self.revocation_lists, top, issuer, self.now)
    }
}

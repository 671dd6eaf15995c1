//! Reads the parts of an X.509 certificate that verification needs.

use std::fmt;

use brine_error::{Error, Result};
use der::asn1::ObjectIdentifier;
use der::{DateTime, Tag};

use crate::encoding::{Extension, Item, Signed, malformed};

const fn id(dotted: &str) -> ObjectIdentifier {
    ObjectIdentifier::new_unwrap(dotted)
}

const COMMON_NAME: ObjectIdentifier = id("2.5.4.3");
const KEY_USAGE: ObjectIdentifier = id("2.5.29.15");
const ALTERNATIVE_NAMES: ObjectIdentifier = id("2.5.29.17");
const BASIC_CONSTRAINTS: ObjectIdentifier = id("2.5.29.19");
const NAME_CONSTRAINTS: ObjectIdentifier = id("2.5.29.30");
const POLICIES: ObjectIdentifier = id("2.5.29.32");
const EXTENDED_KEY_USAGE: ObjectIdentifier = id("2.5.29.37");
const SERVER_AUTHENTICATION: ObjectIdentifier = id("1.3.6.1.5.5.7.3.1");

/// These are bits of the first byte of `keyUsage`. A handshake needs a signature, an encipherment or an agreement.
pub const FOR_HANDSHAKES: u8 = 0b1010_1000;
pub const FOR_CERTIFICATES: u8 = 0b0000_0100;
pub const FOR_REVOCATION_LISTS: u8 = 0b0000_0010;

/// An alternative name, or the base of a name constraint.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Dns(&'a [u8]),
    /// In a constraint, a mask follows the address.
    Address(&'a [u8]),
    /// The encoded parts of a distinguished name.
    Directory(&'a [u8]),
}

pub struct Certificate<'a> {
    pub encoded: &'a [u8],
    pub signed: Signed<'a>,
    pub is_version_1: bool,
    pub serial: &'a [u8],
    pub issuer: Item<'a>,
    pub subject: Item<'a>,
    pub not_before: DateTime,
    pub not_after: DateTime,
    pub public_key: Item<'a>,
    /// This is `None` without `basicConstraints`.
    pub is_authority: Option<bool>,
    /// An authority allows at most this many authorities below it.
    pub path_length: Option<u32>,
    pub key_usage: Option<u8>,
    pub is_for_servers: bool,
    pub alternative_names: Vec<Name<'a>>,
    pub permitted: Vec<Name<'a>>,
    pub excluded: Vec<Name<'a>>,
    pub unknown_critical_extension: Option<ObjectIdentifier>,
}

impl<'a> Certificate<'a> {
    pub fn parse(encoded: &'a [u8]) -> Result<Self> {
        Self::decode(encoded).map_err(|cause| Error::during("a certificate is malformed", cause))
    }

    fn decode(encoded: &'a [u8]) -> der::Result<Self> {
        let signed = Signed::parse(encoded)?;
        let members = signed.body.members()?;
        let (is_version_1, members) = match &members[..] {
            [version, rest @ ..] if version.number() == Some(0) => (version.content() == [2, 1, 0], rest),
            all => (true, all),
        };
        let &[serial, algorithm, issuer, validity, subject, public_key, ref optional @ ..] = members else {
            return Err(malformed());
        };
        if algorithm.whole != signed.algorithm.whole {
            return Err(malformed());
        }
        let [not_before, not_after] = validity.exactly()?;
        let mut certificate = Self {
            encoded,
            signed,
            is_version_1,
            serial: serial.content(),
            issuer,
            subject,
            not_before: not_before.time()?,
            not_after: not_after.time()?,
            public_key,
            is_authority: None,
            path_length: None,
            key_usage: None,
            is_for_servers: true,
            alternative_names: Vec::new(),
            permitted: Vec::new(),
            excluded: Vec::new(),
            unknown_critical_extension: None,
        };
        if let Some(&extensions) = optional.iter().find(|item| item.number() == Some(3)) {
            Extension::list(extensions)?.iter().try_for_each(|extension| certificate.add(extension))?;
        }
        Ok(certificate)
    }

    fn add(&mut self, extension: &Extension<'a>) -> der::Result<()> {
        let members = || Item::parse(extension.value)?.members();
        match extension.id {
            KEY_USAGE => self.key_usage = Some(Item::parse(extension.value)?.bits()?.first().copied().unwrap_or(0)),
            ALTERNATIVE_NAMES => self.alternative_names = names(members()?)?,
            BASIC_CONSTRAINTS => {
                let members = members()?;
                let find = |tag| members.iter().find(|member| member.tag() == tag);
                self.is_authority = Some(find(Tag::Boolean).map(|flag| flag.decode()).transpose()?.unwrap_or(false));
                self.path_length = find(Tag::Integer).map(|length| length.decode()).transpose()?;
            }
            NAME_CONSTRAINTS => {
                for subtrees in members()? {
                    let base = |subtree: Item<'a>| subtree.members()?.first().copied().ok_or_else(malformed);
                    let bases = names(subtrees.members()?.into_iter().map(base).collect::<der::Result<_>>()?)?;
                    if subtrees.number() == Some(0) { &mut self.permitted } else { &mut self.excluded }.extend(bases);
                }
            }
            EXTENDED_KEY_USAGE => {
                self.is_for_servers = members()?.iter().any(|purpose| purpose.decode() == Ok(SERVER_AUTHENTICATION));
            }
            // No caller asks for a policy, so any will do.
            POLICIES => {}
            other if extension.is_critical => self.unknown_critical_extension = Some(other),
            _ => {}
        }
        Ok(())
    }

    pub fn is_self_issued(&self) -> bool {
        self.subject.whole == self.issuer.whole
    }

    /// Tells whether `keyUsage` is absent or has one of the bits in `usage`.
    pub fn allows(&self, usage: u8) -> bool {
        self.key_usage.is_none_or(|bits| bits & usage != 0)
    }

    pub fn common_names(&self) -> Vec<String> {
        common_names(self.subject)
    }
}

impl fmt::Display for Certificate<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the certificate of {}", label(self.subject))
    }
}

/// Quotes a distinguished name for a message, by its CN or else by its last part.
pub fn label(name: Item<'_>) -> String {
    let text = common_names(name).pop().or_else(|| Some(attributes(name).last()?.1.text()));
    text.map_or("an unnamed subject".into(), |text| format!("'{}'", text.escape_debug()))
}

fn attributes(name: Item<'_>) -> impl Iterator<Item = (Item<'_>, Item<'_>)> {
    let pairs = name.members().into_iter().flatten().flat_map(Item::members).flatten();
    pairs.flat_map(Item::exactly).map(|[id, value]| (id, value))
}

fn common_names(name: Item<'_>) -> Vec<String> {
    attributes(name).filter(|(id, _)| id.decode() == Ok(COMMON_NAME)).map(|(_, value)| value.text()).collect()
}

/// Leaves out mail addresses and the other kinds of name that say nothing about a server.
fn names(items: Vec<Item<'_>>) -> der::Result<Vec<Name<'_>>> {
    let mut names = Vec::new();
    for item in items {
        match item.number() {
            Some(2) => names.push(Name::Dns(item.content())),
            Some(4) => names.push(Name::Directory(Item::parse(item.content())?.content())),
            Some(7) => names.push(Name::Address(item.content())),
            _ => {}
        }
    }
    Ok(names)
}

//! Reads the DER structures that certificates and revocation lists share.

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{DateTime, Decode, ErrorKind, Reader, SliceReader, Tag, Tagged};

/// One DER value.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    any: AnyRef<'a>,
    /// The value with its tag and length.
    pub whole: &'a [u8],
}

pub fn malformed() -> der::Error {
    ErrorKind::Failed.into()
}

impl<'a> Item<'a> {
    pub fn parse(whole: &'a [u8]) -> der::Result<Self> {
        Ok(Self { any: AnyRef::from_der(whole)?, whole })
    }

    pub fn tag(self) -> Tag {
        self.any.tag()
    }

    pub fn content(self) -> &'a [u8] {
        self.any.value()
    }

    /// Returns `n` if the tag is the context-specific `[n]`.
    pub fn number(self) -> Option<u32> {
        self.tag().is_context_specific().then(|| self.tag().number().value())
    }

    /// Returns the members of a sequence, a set or an explicit tag.
    pub fn members(self) -> der::Result<Vec<Self>> {
        if !self.tag().is_constructed() {
            return Err(malformed());
        }
        let (mut reader, mut members) = (SliceReader::new(self.content())?, Vec::new());
        while !reader.is_finished() {
            members.push(Self::parse(reader.tlv_bytes()?)?);
        }
        Ok(members)
    }

    pub fn exactly<const COUNT: usize>(self) -> der::Result<[Self; COUNT]> {
        self.members()?.try_into().map_err(|_| malformed())
    }

    pub fn decode<T: Decode<'a, Error = der::Error>>(self) -> der::Result<T> {
        T::from_der(self.whole)
    }

    pub fn bits(self) -> der::Result<&'a [u8]> {
        Ok(self.decode::<BitStringRef>()?.raw_bytes())
    }

    pub fn is_time(self) -> bool {
        matches!(self.tag(), Tag::UtcTime | Tag::GeneralizedTime)
    }

    pub fn time(self) -> der::Result<DateTime> {
        match self.tag() {
            Tag::UtcTime => Ok(self.decode::<UtcTime>()?.to_date_time()),
            _ => Ok(self.decode::<GeneralizedTime>()?.to_date_time()),
        }
    }

    /// Reads a string of any type. Bytes that are not UTF-8 become a replacement character, which matches no host.
    pub fn text(self) -> String {
        if self.tag() == Tag::BmpString {
            let units: Vec<_> = self.content().as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
            return String::from_utf16_lossy(&units);
        }
        String::from_utf8_lossy(self.content()).into_owned()
    }
}

/// The envelope of a certificate or a revocation list.
pub struct Signed<'a> {
    pub body: Item<'a>,
    pub algorithm: Item<'a>,
    pub signature: &'a [u8],
}

impl<'a> Signed<'a> {
    pub fn parse(bytes: &'a [u8]) -> der::Result<Self> {
        let envelope = Item::parse(bytes)?;
        let [body, algorithm, signature] = envelope.exactly()?;
        envelope.tag().assert_eq(Tag::Sequence)?;
        let signature = signature.decode::<BitStringRef>()?.as_bytes().ok_or_else(malformed)?;
        Ok(Self { body, algorithm, signature })
    }
}

pub struct Extension<'a> {
    pub id: ObjectIdentifier,
    pub is_critical: bool,
    pub value: &'a [u8],
}

impl<'a> Extension<'a> {
    /// Reads the explicitly tagged list of extensions. An extension that is given twice is an error.
    pub fn list(tagged: Item<'a>) -> der::Result<Vec<Self>> {
        let [list] = tagged.exactly()?;
        let extensions = list.members()?.into_iter().map(Self::parse).collect::<der::Result<Vec<_>>>()?;
        let ids: std::collections::BTreeSet<_> = extensions.iter().map(|extension| extension.id).collect();
        if ids.len() < extensions.len() { Err(malformed()) } else { Ok(extensions) }
    }

    fn parse(item: Item<'a>) -> der::Result<Self> {
        let (id, is_critical, value) = match item.members()?[..] {
            [id, value] => (id, false, value),
            [id, is_critical, value] => (id, is_critical.content() != [0], value),
            _ => return Err(malformed()),
        };
        Ok(Self { id: id.decode()?, is_critical, value: value.content() })
    }
}

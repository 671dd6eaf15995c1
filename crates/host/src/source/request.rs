//! Choosing among the sources that a state lists, and checking the one chosen.

use brine_functions::arguments::FromArgument;
use brine_functions::{Context, Error, Result, fail};
use brine_value::Value;

use super::{Location, Source, not_found};
use crate::checksum::Checksum;

/// One item of a `source` list: an address, or a mapping from an address to its hash.
#[derive(Clone, Debug)]
pub struct Address {
    pub url: String,
    pub hash: Option<String>,
}

impl FromArgument for Address {
    fn from_argument(value: Value) -> Result<Self> {
        let (url, hash) = match value {
            Value::Map(entry) if entry.len() == 1 => entry.into_iter().next().unwrap_or_default(),
            url => (url, Value::Null),
        };
        Ok(Self { url: String::from_argument(url)?, hash: Option::from_argument(hash)? })
    }
}

/// A state's `source`, with the arguments that go with it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The first that exists is taken.
    pub addresses: Vec<Address>,
    /// A digest, or the address of a list of digests.
    pub hash: Option<String>,
    /// The name to look for in such a list.
    pub hash_name: Option<String>,
    pub skip_verify: bool,
}

impl Request {
    pub fn resolve(&self, context: &Context) -> Result<Source> {
        for address in &self.addresses {
            if let Some(source) = Source::find(context, &address.url)? {
                let hash = address.hash.as_ref().or(self.hash.as_ref()).filter(|hash| !hash.is_empty());
                if let Some(hash) = hash.filter(|_| !self.skip_verify) {
                    self.verify(context, &source, hash)?;
                }
                return Ok(source);
            }
        }
        match self.addresses.as_slice() {
            [only] => Err(not_found(context, &only.url)),
            all => {
                let urls: Vec<_> = all.iter().map(|address| address.url.as_str()).collect();
                fail!("none of the specified sources were found: {}", urls.join(", "))
            }
        }
    }

    /// As in Salt, the tree is trusted, and a hash for one of its files has no effect.
    fn verify(&self, context: &Context, source: &Source, hash: &str) -> Result<()> {
        let Location::Local(path) = &source.location else { return Ok(()) };
        let expected = self.expected(context, &source.address, hash)?;
        let actual = expected.algorithm.of_file(path)?;
        if actual != expected {
            fail!("the checksum of {} is {actual}, but source_hash says {expected}", source.address);
        }
        Ok(())
    }

    fn expected(&self, context: &Context, address: &str, hash: &str) -> Result<Checksum> {
        if let Some(checksum) = Checksum::parse(hash) {
            return Ok(checksum);
        }
        if !hash.contains('/') {
            fail!("the source_hash '{hash}' is neither a checksum nor the address of a list of them");
        }
        let list = Source::require(context, hash)?.read(context)?;
        let name = self.hash_name.as_deref().or(address.rsplit('/').next()).unwrap_or_default();
        Checksum::in_list(&String::from_utf8_lossy(&list), &[name])
            .ok_or_else(|| Error::new(format!("{hash} has no checksum for {name}")))
    }
}

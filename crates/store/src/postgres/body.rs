//! What is stored whole is MessagePack, which unlike JSON and `text` keeps NULs, invalid UTF-8 and keys of any type.

use brine_error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(content).map_err(|cause| Error::during("cannot encode a record for the store", cause))
}

/// Takes one record off the front of `body`.
pub fn decode<T: DeserializeOwned>(body: &mut &[u8]) -> Result<T> {
    rmp_serde::from_read(body).map_err(|cause| Error::during("a record in the store is damaged", cause))
}

/// A name that was stored as bytes.
pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

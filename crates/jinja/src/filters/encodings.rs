//! Digests, base64 and bytes.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::Table;
use crate::error::bail;
use crate::limits::{Walk, check_text};
use crate::methods::{encode, hex};
use crate::{Args, Dict, Error, Object, Result};

pub(super) const FILTERS: &Table = &[
    ("md5", |value, args| digest_of(value, args, "md5")),
    ("sha1", |value, args| digest_of(value, args, "sha1")),
    ("sha256", |value, args| digest_of(value, args, "sha256")),
    ("sha512", |value, args| digest_of(value, args, "sha512")),
    ("hmac", is_signed),
    ("hmac_compute", |value, args| signature(value, &args.one("shared_secret")?).map(|mac| hex(&mac).into())),
    ("uuid", uuid),
    ("base64_encode", base64_encode),
    ("base64_decode", base64_decode),
    ("to_bytes", to_bytes),
    ("json_encode_dict", strings_to_bytes),
    ("json_decode_dict", strings_to_bytes),
    ("json_encode_list", strings_to_bytes),
    ("json_decode_list", strings_to_bytes),
];

pub(super) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// A digest in hexadecimal, by the name that `hashlib` has for it.
pub fn digest(algorithm: &str, data: &[u8]) -> Result<String> {
    Ok(match algorithm {
        "md5" => hex(&md5::Md5::digest(data)),
        "sha1" => hex(&sha1::Sha1::digest(data)),
        "sha224" => hex(&sha2::Sha224::digest(data)),
        "sha256" => hex(&Sha256::digest(data)),
        "sha384" => hex(&sha2::Sha384::digest(data)),
        "sha512" => hex(&sha2::Sha512::digest(data)),
        _ => bail!("the hash type '{algorithm}' is not supported"),
    })
}

fn digest_of(value: &Object, args: Args, algorithm: &str) -> Result<Object> {
    digest(algorithm, &args.none().and(value.need_bytes())?).map(Object::from)
}

fn signature(message: &Object, secret: &Object) -> Result<Vec<u8>> {
    let mac = Hmac::<Sha256>::new_from_slice(&secret.need_bytes()?).map_err(Error::new)?;
    Ok(mac.chain_update(message.need_bytes()?).finalize().into_bytes().to_vec())
}

fn is_signed(value: &Object, args: Args) -> Result<Object> {
    let ([secret, challenge], []) = args.bind(["shared_secret", "challenge_hmac"], [])?;
    Ok((BASE64.encode(signature(value, &secret)?).into_bytes() == challenge.need_bytes()?).into())
}

/// A version 5 UUID in Salt's namespace.
fn uuid(value: &Object, args: Args) -> Result<Object> {
    const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;
    let name = args.none().and(value.need_bytes())?;
    let mut hash = sha1::Sha1::new().chain_update(NAMESPACE.to_be_bytes()).chain_update(name).finalize();
    hash[6] = hash[6] & 0x0f | 0x50;
    hash[8] = hash[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&hash[part])).join("-").into())
}

fn base64_encode(value: &Object, args: Args) -> Result<Object> {
    let data = args.none().and(value.need_bytes())?;
    check_text(data.len() / 3 * 4).map(|()| BASE64.encode(data).into())
}

fn base64_decode(value: &Object, args: Args) -> Result<Object> {
    let mut encoded = args.none().and(value.need_bytes())?;
    encoded.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    let data = BASE64.decode(encoded).map_err(|_| Error::new("the text is not base64"))?;
    Ok(String::from_utf8(data).map_or_else(|error| Object::bytes(error.as_bytes()), Object::from))
}

fn to_bytes(value: &Object, args: Args) -> Result<Object> {
    if let Object::Bytes(_) = value { Ok(value.clone()) } else { encode(value.need_str()?, args) }
}

/// Despite their names, these filters of Salt's only turn every string into bytes.
fn strings_to_bytes(value: &Object, args: Args) -> Result<Object> {
    fn convert(value: &Object, walk: &mut Walk) -> Result<Object> {
        match value.defined()? {
            Object::Str(text) => walk.copy(text.len()).map(|()| Object::bytes(text.as_bytes())),
            Object::List(list) | Object::Tuple(list) => {
                walk.descend(list.len(), |walk| list.borrow().iter().map(|item| convert(item, walk)).collect())
            }
            Object::Dict(dict) => walk.descend(dict.len(), |walk| {
                let converted = Dict::default();
                for (key, value) in dict.entries() {
                    converted.insert(convert(&key, walk)?, convert(&value, walk)?)?;
                }
                Ok(converted.into())
            }),
            other => Ok(other.clone()),
        }
    }
    args.none().and_then(|()| convert(value, &mut Walk::default()))
}

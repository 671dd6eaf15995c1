use base64::Engine;
use sha2::{Digest, Sha256};

use super::Table;
use super::encodings::{BASE64, digest};
use super::sequences::or_empty;
use crate::error::bail;
use crate::limits::check_text;
use crate::object::Optional;
use crate::{Args, Error, Object, Result};

pub(super) const FILTERS: &Table = &[
    ("random", choose),
    ("random_sample", sample),
    ("random_shuffle", |value, args| shuffled(value, &args.optional("seed")?).map(Object::from)),
    ("random_str", random_text),
    ("random_hash", random_hash),
    ("rand_str", random_hash),
    ("gen_mac", mac_address),
];

fn random_bytes(count: usize) -> Result<Vec<u8>> {
    let mut bytes = check_text(count).map(|()| vec![0; count])?;
    getrandom::fill(&mut bytes).map_err(|error| Error::new(format_args!("no random numbers: {error}")))?;
    Ok(bytes)
}

/// A number below `bound`. With 128 random bits, the bias is beyond measuring.
fn random_below(bound: u128) -> Result<u128> {
    Ok(random_bytes(16)?.into_iter().fold(0, |number, byte| number << 8 | u128::from(byte)) % bound.max(1))
}

fn choose(value: &Object, args: Args) -> Result<Object> {
    let items = args.none().and_then(|()| value.items())?;
    Ok(or_empty(items.get(random_below(items.len() as u128)? as usize).cloned(), "random"))
}

/// The items, ordered by a hash of the seed and their position, so that one seed always gives one order.
fn shuffled(value: &Object, seed: &Option<Object>) -> Result<Vec<Object>> {
    let seed = seed.given().map_or_else(|| random_bytes(32), |seed| seed.repr().map(String::into_bytes))?;
    let seeded = Sha256::new_with_prefix(seed);
    let mut items: Vec<_> = value.items()?.into_iter().zip(0_u64..).collect();
    items.sort_by_cached_key(|(_, position)| seeded.clone().chain_update(position.to_be_bytes()).finalize());
    Ok(items.into_iter().map(|(item, _)| item).collect())
}

fn sample(value: &Object, args: Args) -> Result<Object> {
    let ([size], [seed]) = args.bind(["size"], ["seed"])?;
    let (size, items) = (size.need_count()?, shuffled(value, &seed)?);
    if size > items.len() {
        bail!("cannot take {size} of {} items", items.len());
    }
    Ok(items.into_iter().take(size).collect())
}

fn random_text(size: &Object, args: Args) -> Result<Object> {
    let size = args.none().and(size.need_count())?;
    Ok(BASE64.encode(random_bytes(size)?).get(..size).into())
}

fn random_hash(most: &Object, args: Args) -> Result<Object> {
    let number = random_below(most.need_int()?.unsigned_abs() + 1)?;
    digest(args.optional("hash_type")?.str_or("md5")?, number.to_string().as_bytes()).map(Object::from)
}

fn mac_address(prefix: &Object, args: Args) -> Result<Object> {
    let prefix = args.none().and(prefix.to_text())?.to_string();
    Ok(random_bytes(3)?.into_iter().fold(prefix, |address, byte| format!("{address}:{byte:02X}")).into())
}

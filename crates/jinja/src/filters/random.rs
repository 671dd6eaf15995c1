use base64::Engine;

use super::Table;
use super::encodings::{BASE64, digest};
use super::sequences::or_empty;
use crate::limits::check_text;
use crate::object::Optional;
use crate::random::Generator;
use crate::{Args, Error, Object, Result};

pub(super) const FILTERS: &Table = &[
    ("random", choose),
    ("random_sample", sample),
    ("random_shuffle", shuffle),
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

fn choose(value: &Object, args: Args) -> Result<Object> {
    let items = args.none().and_then(|()| value.items())?;
    Ok(or_empty(items.get(Generator::System.below(items.len().max(1) as u128)? as usize).cloned(), "random"))
}

fn drawn(items: &[Object], size: usize, seed: &Option<Object>) -> Result<Object> {
    let seed = seed.given().map(Object::need_bytes).transpose()?;
    Generator::for_sample(seed.as_deref())?.sample(items, size).map(Object::from)
}

fn sample(value: &Object, args: Args) -> Result<Object> {
    let ([size], [seed]) = args.bind(["size"], ["seed"])?;
    drawn(&value.items()?, size.need_count()?, &seed)
}

fn shuffle(value: &Object, args: Args) -> Result<Object> {
    let items = value.items()?;
    drawn(&items, items.len(), &args.optional("seed")?)
}

fn random_text(size: &Object, args: Args) -> Result<Object> {
    let size = args.none().and(size.need_count())?;
    Ok(BASE64.encode(random_bytes(size)?).get(..size).into())
}

fn random_hash(most: &Object, args: Args) -> Result<Object> {
    let number = Generator::System.below(most.need_int()?.unsigned_abs() + 1)?;
    digest(args.optional("hash_type")?.str_or("md5")?, number.to_string().as_bytes()).map(Object::from)
}

fn mac_address(prefix: &Object, args: Args) -> Result<Object> {
    let prefix = args.none().and(prefix.to_text())?.to_string();
    Ok(random_bytes(3)?.into_iter().fold(prefix, |address, byte| format!("{address}:{byte:02X}")).into())
}

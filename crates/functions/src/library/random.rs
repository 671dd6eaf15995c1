//! `random.*`. With a seed, the results are Python's, so that a host keeps the cron minute that Salt gave it.

use brine_jinja::digest;
use brine_jinja::limits::MAX_TEXT;
use brine_jinja::random::Generator;
use brine_value::Value;

use super::hashutil::Data;
use crate::{Context, Function, Result, arguments, crypt, fail, functions};

const LOWERCASE: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPERCASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const WHITESPACE: &str = " \t\n\r\x0b\x0c";

pub const FUNCTIONS: &[Function] = functions! {
    /// A string from the system's source of randomness, fit for a password.
    "random.get_str" => get_str, Bare;
    /// A whole number from `start` to `end`, both included.
    "random.rand_int" => rand_int, Bare;
    /// A whole number below `range` that is always the same for one host.
    "random.seed" => seed, Bare;
    /// Some of a list's items.
    "random.sample" => |_, Sample { value, size, seed }| sample(&value, size, seed), Bare;
    /// A list's items in another order.
    "random.shuffle" => |_, Shuffle { value, seed }| sample(&value, value.len(), seed), Bare;
    /// A digest in hexadecimal.
    "random.hash" => |_, Hash { value, algorithm }| Ok(digest(&algorithm, &value.0)?), Bare;
    /// Base64 on one line.
    "random.str_encode" => str_encode, Bare;
    /// A password's hash as `/etc/shadow` holds it.
    "random.shadow_hash" => shadow_hash, Bare;
};

arguments! {
    struct GetStr {
        length: usize = 20,
        /// The characters to draw from, in place of the classes that follow.
        chars: Option<String>,
        lowercase: bool = true,
        uppercase: bool = true,
        digits: bool = true,
        punctuation: bool = true,
        whitespace: bool = false,
        /// Draws from all the classes, whatever else is given.
        printable: bool = false,
    }

    struct RandInt {
        start: i64 = 1,
        end: i64 = 10,
        seed: Option<Value>,
    }

    struct Seed {
        range: u64 = 10,
        /// The seed, in place of the host's id.
        hash: Option<Value>,
    }

    struct Sample {
        value: Vec<Value>,
        size: usize,
        seed: Option<Data>,
    }

    struct Shuffle {
        value: Vec<Value>,
        seed: Option<Data>,
    }

    struct Hash {
        value: Data,
        algorithm: String = "sha512".into(),
    }

    struct Encode {
        value: Data,
        encoder: String = "base64".into(),
    }

    struct ShadowHash {
        /// Random, if it is not given.
        crypt_salt: Option<String>,
        /// Random, if it is not given.
        password: Option<crate::arguments::MayBeEmpty>,
        /// `sha512` or `sha256`.
        algorithm: String = "sha512".into(),
    }
}

fn get_str(_: &Context, args: GetStr) -> Result<String> {
    let classes = [
        (LOWERCASE, args.lowercase),
        (UPPERCASE, args.uppercase),
        (DIGITS, args.digits),
        (PUNCTUATION, args.punctuation),
        (WHITESPACE, args.whitespace),
    ];
    let chosen = || classes.iter().filter(|(_, wanted)| *wanted || args.printable).map(|(class, _)| *class).collect();
    text_from(&args.chars.filter(|chars| !chars.is_empty() && !args.printable).unwrap_or_else(chosen), args.length)
}

fn text_from(alphabet: &str, length: usize) -> Result<String> {
    let alphabet: Vec<_> = alphabet.chars().collect();
    if alphabet.is_empty() {
        fail!("there are no characters to draw from");
    }
    if length > MAX_TEXT {
        fail!("the text would be longer than the limit of {} MB", MAX_TEXT >> 20);
    }
    let mut generator = Generator::System;
    (0..length).map(|_| Ok(alphabet[generator.below(alphabet.len() as u128)? as usize])).collect()
}

fn rand_int(_: &Context, RandInt { start, end, seed }: RandInt) -> Result<i128> {
    if end < start {
        fail!("there is no number from {start} up to {end}");
    }
    let mut generator = seed.as_ref().map_or(Ok(Generator::System), Generator::seeded)?;
    Ok(i128::from(start) + generator.below(u128::from(end.abs_diff(start)) + 1)? as i128)
}

fn seed(context: &Context, Seed { range, hash }: Seed) -> Result<i128> {
    let seed = hash.unwrap_or_else(|| context.id.as_str().into());
    Ok(Generator::seeded(&seed)?.below(range.into())? as i128)
}

fn sample(items: &[Value], size: usize, seed: Option<Data>) -> Result<Vec<Value>> {
    Ok(Generator::for_sample(seed.as_ref().map(|seed| &seed.0[..]))?.sample(items, size)?)
}

fn str_encode(_: &Context, Encode { value, encoder }: Encode) -> Result<Value> {
    if encoder != "base64" {
        fail!("the encoder '{encoder}' is not supported: there is only base64");
    }
    value.filter("base64_encode", [])
}

fn shadow_hash(_: &Context, ShadowHash { crypt_salt, password, algorithm }: ShadowHash) -> Result<String> {
    let password = password.map_or_else(crypt::random_salt, |text| Ok(text.0))?;
    algorithm.parse::<crypt::Scheme>()?.hash(&password, crypt_salt.as_deref())
}

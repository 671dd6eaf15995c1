//! Random numbers. From a seed they are those of Python's `random`, since trees derive lasting settings from them.

use std::collections::HashSet;

use brine_value::Value;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use crate::error::bail;
use crate::{Error, Result, digest};

pub enum Generator {
    /// The operating system's numbers, which are fit for secrets.
    System,
    Seeded(Box<Mt>),
}

impl Generator {
    /// Python's `Random(seed)`.
    pub fn seeded(seed: &Value) -> Result<Self> {
        let with_digest = |bytes: &[u8]| [bytes, &Sha512::digest(bytes)].concat();
        let number = match seed {
            Value::Int(number) => number.unsigned_abs().to_be_bytes().to_vec(),
            Value::Str(text) => with_digest(text.as_bytes()),
            Value::Bytes(bytes) => with_digest(bytes),
            other => bail!("expected an integer or a string as the seed, found {}", other.kind()),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let mut key: Vec<_> = number.rchunks(4).map(word).collect();
        key.truncate(key.iter().rposition(|&word| word != 0).unwrap_or(0) + 1);
        Ok(Self::Seeded(Box::new(Mt::new_with_key(key))))
    }

    /// The generator behind Salt's samples and shuffles, which hash their seed first.
    pub fn for_sample(seed: Option<&[u8]>) -> Result<Self> {
        seed.map_or(Ok(Self::System), |seed| Self::seeded(&digest("sha512", seed)?.into()))
    }

    /// Python's `randrange(bound)`.
    pub fn below(&mut self, bound: u128) -> Result<u128> {
        let Some(bits) = bound.checked_ilog2().map(|highest| highest + 1) else { bail!("the range is empty") };
        loop {
            let mut number = 0;
            for shift in (0..bits).step_by(32) {
                number |= u128::from(self.word()? >> (shift + 32).saturating_sub(bits)) << shift;
            }
            if number < bound {
                return Ok(number);
            }
        }
    }

    /// Python's `sample(items, size)`. Which of its two methods it takes decides what a seed gives.
    pub fn sample<T: Clone>(&mut self, items: &[T], size: usize) -> Result<Vec<T>> {
        if size > items.len() {
            bail!("cannot take {size} of {} items", items.len());
        }
        let most_in_pool = 21 + if size > 5 { 4_usize.pow((3 * size - 1).ilog(4) + 1) } else { 0 };
        if items.len() <= most_in_pool {
            let mut pool = items.to_vec();
            return (0..size).map(|_| Ok(pool.swap_remove(self.below(pool.len() as u128)? as usize))).collect();
        }
        let (mut taken, mut sample) = (HashSet::new(), Vec::new());
        while sample.len() < size {
            let index = self.below(items.len() as u128)? as usize;
            sample.extend(items.get(index).filter(|_| taken.insert(index)).cloned());
        }
        Ok(sample)
    }

    fn word(&mut self) -> Result<u32> {
        match self {
            Self::System => getrandom::u32().map_err(|error| Error::new(format_args!("no random numbers: {error}"))),
            Self::Seeded(twister) => Ok(twister.next_u32()),
        }
    }
}

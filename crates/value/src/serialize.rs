//! Serde for [`Value`]: exact in MessagePack, and as near as JSON allows in text formats.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{MAX_DEPTH, Map, Value, json};

/// MessagePack has no integers beyond 64 bits, so they travel as this extension type, in decimal.
const BIG_INTEGER: i8 = 1;
/// The name by which `rmp-serde` recognises an extension type.
const EXTENSION: &str = "_ExtStruct";
/// Results wrap users' data in a few levels of their own.
const WRAPPING_DEPTH: usize = 28;

/// Always bytes: within an extension type, `rmp-serde` says that it is human-readable.
struct Digits(i128);

impl Serialize for Digits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.to_string().as_bytes())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(small), _) => serializer.serialize_i64(small),
                (_, Ok(large)) => serializer.serialize_u64(large),
                _ if serializer.is_human_readable() => serializer.serialize_i128(*number),
                _ => serializer.serialize_newtype_struct(EXTENSION, &(BIG_INTEGER, Digits(*number))),
            },
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Str(text) => serializer.serialize_str(text),
            Self::Bytes(data) if serializer.is_human_readable() => {
                serializer.serialize_str(&String::from_utf8_lossy(data))
            }
            Self::Bytes(data) => serializer.serialize_bytes(data),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(map) => map.serialize(serializer),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_map(self.iter().map(|(key, value)| (json::key_text(key), value)))
        } else {
            serializer.collect_map(self)
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader { levels_left: MAX_DEPTH + WRAPPING_DEPTH }.deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Map(map) => Ok(map),
            other => Err(de::Error::custom(format_args!("expected a mapping, found {}", other.kind()))),
        }
    }
}

#[derive(Clone, Copy)]
struct Reader {
    levels_left: usize,
}

impl Reader {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        let levels_left = self.levels_left.checked_sub(1).ok_or_else(|| E::custom("the data nests too deeply"))?;
        Ok(Self { levels_left })
    }
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($source:ty);)*) => {$(
        fn $method<E>(self, scalar: $source) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any data")
    }

    visit_scalars! {
        visit_bool(bool);
        visit_i64(i64);
        visit_u64(u64);
        visit_i128(i128);
        visit_f64(f64);
        visit_str(&str);
        visit_string(String);
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bytes<E>(self, data: &[u8]) -> Result<Value, E> {
        Ok(Value::Bytes(data.to_vec()))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, extension: D) -> Result<Value, D::Error> {
        let number = match <(i8, Value)>::deserialize(extension)? {
            (BIG_INTEGER, Value::Bytes(digits)) => String::from_utf8_lossy(&digits).parse().ok(),
            _ => None,
        };
        number.map(Value::Int).ok_or_else(|| de::Error::custom("unknown extension type"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(inside)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut map = Map::new();
        while let Some((key, value)) = source.next_entry_seed(inside, inside)? {
            map.insert(key, value);
        }
        Ok(Value::Map(map))
    }
}

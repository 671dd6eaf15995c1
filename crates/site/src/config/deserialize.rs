//! Reads [`Keys`] from [`Settings`] through serde.
//!
//! Flags give text and YAML gives numbers, so each converts to the other. A single item stands for a list of one.
//! A message names only the kind of a wrong value, which may be a password.

use std::cell::Cell;

use brine_functions::Fault;
use brine_functions::arguments::{FromArgument, Switch};
use brine_value::Value;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::Settings;
use super::keys::{KEYS, Keys};

pub fn keys(settings: &Settings) -> Result<Keys, Fault> {
    let current = Cell::new("");
    let entries = KEYS.iter().map(|key| {
        current.set(key.name);
        let given = settings.values().get(key.name).filter(|value| !value.is_null()).cloned();
        (key.name, Reader(given.unwrap_or_else(key.default)))
    });
    Keys::deserialize(MapDeserializer::new(entries)).map_err(|error| settings.fault(current.get(), error))
}

struct Reader(Value);

impl Reader {
    fn convert<T: FromArgument>(self) -> Result<T, Error> {
        T::from_argument(self.0).map_err(Error::custom)
    }
}

impl IntoDeserializer<'_> for Reader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! scalars {
    ($($method:ident => $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.convert()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(flag),
            Value::Int(number) => visitor.visit_i128(number),
            Value::Float(number) => visitor.visit_f64(number),
            Value::Str(text) => visitor.visit_string(text),
            Value::Bytes(data) => visitor.visit_bytes(&data),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self))),
            Value::Map(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (Self(key), Self(value)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.convert::<Switch>()?.0)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.0 {
            Value::List(items) => items,
            Value::Null => Vec::new(),
            single => vec![single],
        };
        Self(Value::List(items)).deserialize_any(visitor)
    }

    scalars! {
        deserialize_u16 => visit_u16;
        deserialize_u32 => visit_u32;
        deserialize_u64 => visit_u64;
        deserialize_f64 => visit_f64;
        deserialize_string => visit_string;
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u128 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct map
        struct enum identifier ignored_any
    }
}

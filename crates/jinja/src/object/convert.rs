//! Between live objects, plain data and Rust's own types.

use brine_value::{Map, Value};

use crate::error::bail;
use crate::limits::Walk;
use crate::{Dict, List, Object, Result, Text};

impl Object {
    /// A plain copy. It fails on undefined values, macros and the like, and on data that contains itself.
    pub fn to_value(&self) -> Result<Value> {
        to_value(self, &mut Walk::default())
    }

    /// Python's `copy.deepcopy`.
    pub fn deep_copy(&self) -> Result<Self> {
        deep_copy(self, &mut Walk::default())
    }

    pub fn bytes(data: &[u8]) -> Self {
        Self::Bytes(data.iter().copied().map(char::from).collect::<String>().into())
    }

    /// The content of `bytes`, or a string in UTF-8.
    pub(crate) fn need_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.chars().map(|byte| byte as u8).collect()),
            other => other.need_str().map(|text| text.as_bytes().to_vec()),
        }
    }
}

fn to_value(object: &Object, walk: &mut Walk) -> Result<Value> {
    Ok(match object {
        Object::Undefined(undefined) => return Err(undefined.error()),
        Object::None => Value::Null,
        Object::Bool(flag) => Value::Bool(*flag),
        Object::Int(number) => Value::Int(*number),
        Object::Float(number) => Value::Float(*number),
        Object::Str(text) => walk.copy(text.len()).map(|()| Value::from(&**text))?,
        Object::Bytes(bytes) => walk.copy(bytes.len()).and_then(|()| object.need_bytes()).map(Value::Bytes)?,
        Object::List(list) | Object::Tuple(list) | Object::View(_, list) => {
            Value::List(walk.descend(list.len(), |walk| list.borrow().iter().map(|x| to_value(x, walk)).collect())?)
        }
        Object::Dict(dict) => Value::Map(walk.descend(dict.len(), |walk| {
            dict.entries().iter().map(|(key, value)| Ok((to_value(key, walk)?, to_value(value, walk)?))).collect()
        })?),
        Object::Namespace(_) | Object::Native(_) | Object::Runtime(_) => bail!("{} is not plain data", object.kind()),
    })
}

fn deep_copy(object: &Object, walk: &mut Walk) -> Result<Object> {
    let mut copy_items =
        |list: &List| walk.descend(list.len(), |walk| list.borrow().iter().map(|item| deep_copy(item, walk)).collect());
    match object {
        Object::List(list) => copy_items(list).map(Object::List),
        Object::Tuple(list) => copy_items(list).map(Object::Tuple),
        Object::Dict(dict) => walk.descend(dict.len(), |walk| {
            let copy = Dict::default();
            dict.entries().into_iter().try_for_each(|(key, value)| copy.insert(key, deep_copy(&value, walk)?))?;
            Ok(copy.into())
        }),
        other => Ok(other.clone()),
    }
}

impl From<&Value> for Object {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(data) => Self::bytes(data),
            Value::List(items) => items.iter().collect(),
            Value::Map(map) => map.into(),
        }
    }
}

impl From<&Map> for Dict {
    fn from(map: &Map) -> Self {
        Self::from_keys(map.iter().map(|(key, value)| (key.into(), value.into())))
    }
}

macro_rules! convert {
    ($($source:ty => |$it:ident| $object:expr;)*) => {$(
        impl From<$source> for Object {
            fn from($it: $source) -> Self {
                $object
            }
        }
    )*};
}

convert! {
    Value => |value| Self::from(&value);
    &Map => |map| Self::Dict(map.into());
    bool => |flag| Self::Bool(flag);
    i128 => |number| Self::Int(number);
    usize => |number| Self::Int(number as i128);
    f64 => |number| Self::Float(number);
    char => |c| Self::from(&*c.encode_utf8(&mut [0; 4]));
    &str => |text| Self::Str(text.into());
    String => |text| Self::Str(text.into());
    Text => |text| Self::Str(text);
    Vec<Object> => |items| Self::List(items.into());
    List => |list| Self::List(list);
    Dict => |dict| Self::Dict(dict);
}

impl<T: Into<Object>> From<Option<T>> for Object {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

/// Collects into a list.
impl<T: Into<Object>> FromIterator<T> for Object {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

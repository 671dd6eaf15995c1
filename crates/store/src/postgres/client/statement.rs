//! Encodes a statement's values, and decodes the rows of its answer.

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::DataRowBody;
use postgres_protocol::message::frontend;
use postgres_types::{FromSqlOwned, IsNull, ToSql, Type};

use super::failure::Failure;

const BINARY: Option<i16> = Some(1);

/// A Rust type that can be bound. The statement names its SQL type, so that it needs only one round trip.
pub trait Parameter: ToSql {
    const TYPE: Type;
}

/// A [`Parameter`] of which there are arrays.
pub trait Element: Parameter {
    const ARRAY: Type;
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident, $array:ident;)*) => {$(
        impl Parameter for $rust {
            const TYPE: Type = Type::$sql;
        }

        impl Element for $rust {
            const ARRAY: Type = Type::$array;
        }
    )*};
}

parameters! {
    bool => BOOL, BOOL_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    f64 => FLOAT8, FLOAT8_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    &[u8] => BYTEA, BYTEA_ARRAY;
    Vec<u8> => BYTEA, BYTEA_ARRAY;
}

impl<T: Parameter> Parameter for &T {
    const TYPE: Type = T::TYPE;
}

impl<T: Parameter> Parameter for Option<T> {
    const TYPE: Type = T::TYPE;
}

impl<T: Element> Parameter for Vec<T> {
    const TYPE: Type = T::ARRAY;
}

/// SQL that is fixed, with its values. It has to be one that can be sent twice.
pub struct Statement {
    sql: &'static str,
    values: Result<Vec<(Type, Option<BytesMut>)>, String>,
}

impl Statement {
    pub fn new(sql: &'static str) -> Self {
        Self { sql, values: Ok(Vec::new()) }
    }

    pub fn bind<T: Parameter>(mut self, value: T) -> Self {
        let mut encoded = BytesMut::new();
        match (&mut self.values, value.to_sql(&T::TYPE, &mut encoded)) {
            (Ok(values), Ok(is_null)) => values.push((T::TYPE, matches!(is_null, IsNull::No).then_some(encoded))),
            (Ok(_), Err(cause)) => self.values = Err(cause.to_string()),
            (Err(_), _) => {}
        }
        self
    }

    pub(super) fn encode(&self, out: &mut BytesMut) -> Result<(), Failure> {
        let values = self.values.as_ref().map_err(|cause| Failure::Client(cause.clone()))?;
        let write = |(_, value): &(Type, Option<BytesMut>), out: &mut BytesMut| {
            let Some(value) = value else { return Ok(postgres_protocol::IsNull::Yes) };
            out.extend_from_slice(value);
            Ok(postgres_protocol::IsNull::No)
        };
        frontend::parse("", self.sql, values.iter().map(|(kind, _)| kind.oid()), out)?;
        frontend::bind("", "", BINARY, values, write, BINARY, out)
            .map_err(|_| Failure::Client("a statement is too large".into()))?;
        frontend::describe(b'P', "", out)?;
        frontend::execute("", 0, out)?;
        frontend::sync(out);
        Ok(())
    }
}

/// A tuple that holds the first columns of a row.
pub trait Row: Sized + Send + 'static {
    fn decode(columns: &mut Columns<'_>) -> Result<Self, String>;
}

pub struct Columns<'a> {
    types: std::slice::Iter<'a, u32>,
    ranges: postgres_protocol::message::backend::DataRowRanges<'a>,
    buffer: &'a [u8],
}

impl<'a> Columns<'a> {
    pub(super) fn new(types: &'a [u32], row: &'a DataRowBody) -> Self {
        Self { types: types.iter(), ranges: row.ranges(), buffer: row.buffer() }
    }

    fn next<T: FromSqlOwned>(&mut self) -> Result<T, String> {
        let kind = self.types.next().copied().and_then(Type::from_oid).filter(T::accepts);
        let (Some(kind), Ok(Some(range))) = (kind, self.ranges.next()) else {
            return Err(format!("a row has no {} where one is expected", std::any::type_name::<T>()));
        };
        T::from_sql_nullable(&kind, range.and_then(|range| self.buffer.get(range))).map_err(|cause| cause.to_string())
    }
}

impl Row for () {
    fn decode(_: &mut Columns<'_>) -> Result<Self, String> {
        Ok(())
    }
}

macro_rules! rows {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromSqlOwned + Send + 'static, $($rest: FromSqlOwned + Send + 'static),*> Row for ($first, $($rest),*) {
            fn decode(columns: &mut Columns<'_>) -> Result<Self, String> {
                Ok((columns.next::<$first>()?, $(columns.next::<$rest>()?),*))
            }
        }
        rows!($($rest)*);
    };
}

rows!(A B C D E F G H);

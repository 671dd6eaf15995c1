use super::Table;
use crate::Object;

pub(super) const METHODS: &Table<Object> = &[
    ("is_integer", |number, args| args.none().and(number.need_number()).map(|number| (number.fract() == 0.0).into())),
    ("bit_length", |number, args| args.none().and(number.need_int()).map(|number| bit_length(number).into())),
];

fn bit_length(number: i128) -> i128 {
    (i128::BITS - number.unsigned_abs().leading_zeros()).into()
}

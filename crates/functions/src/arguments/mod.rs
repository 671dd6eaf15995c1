//! Arguments, declared once as a struct. The declaration yields the binding, the check before a run and the docs,
//! and the compiler refuses any argument that the code never reads.

mod binding;
mod slips;
mod types;
mod unset;

use brine_value::{Map, Value};
use serde::{Deserialize, Serialize};

pub use binding::{Bound, Converter, Remark, cannot_preview, review, with_default, without_default};
pub use slips::{asks_for_preview, slip_of_argument};
pub use types::{
    FromArgument, Ignored, IgnoredKeywords, Keywords, Literal, MayBeEmpty, OneOrMany, Only, Rest, Switch, Unsupported,
};
pub use unset::is_unset;

use crate::Result;

/// The arguments of one call, as the caller gave them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Map,
}

impl Args {
    pub fn positional(values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { positional: values.into_iter().map(Into::into).collect(), named: Map::new() }
    }

    pub fn named(named: Map) -> Self {
        Self { positional: Vec::new(), named }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.named.insert(name, value);
        self
    }
}

/// What brine does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Honoured,
    /// Salt acts on it and brine cannot, so giving it is an error; null, or the flag in `except`, asks for nothing.
    Unsupported {
        except: Option<bool>,
    },
    /// It has no bearing on the outcome here, such as a log level.
    Ignored,
    /// Python's `*args`.
    Rest,
    /// Python's `**kwargs`.
    Keywords,
    /// Salt accepts any further keyword and ignores it, so brine warns of one, and refuses a slip.
    IgnoredKeywords,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// The struct's field; see [`Param::name`].
    pub field: &'static str,
    pub doc: &'static str,
    pub role: Role,
    pub required: bool,
    /// The Rust expression for its default, or nothing.
    pub default: &'static str,
}

impl Param {
    /// The name that users write. A field that is never read starts with `_`, and a Rust keyword with `r#`.
    pub fn name(&self) -> &'static str {
        let name = self.field.strip_prefix("r#").unwrap_or(self.field);
        name.strip_prefix('_').unwrap_or(name)
    }

    /// Whether it takes one value, as opposed to collecting what is left over.
    pub fn is_single(&self) -> bool {
        !matches!(self.role, Role::Rest | Role::Keywords | Role::IgnoredKeywords)
    }
}

/// Implemented by [`arguments!`](crate::arguments!).
pub trait Arguments: Sized {
    const PARAMS: &'static [Param];

    fn bind(args: Args) -> Result<Self>;
}

impl Arguments for () {
    const PARAMS: &'static [Param] = &[];

    fn bind(args: Args) -> Result<Self> {
        Bound::new(Self::PARAMS, &[], args).map(drop)
    }
}

/// Declares the arguments of a function or state, in Salt's positional order.
///
/// ```
/// use brine_functions::arguments::{IgnoredKeywords, Unsupported};
/// use brine_functions::{Args, Arguments, arguments};
///
/// arguments! {
///     struct Greet {
///         /// Whom to greet.
///         name: String,
///         /// How often.
///         times: u32 = 1,
///         _language: Unsupported,
///         _others: IgnoredKeywords,
///     }
/// }
///
/// let greet = Greet::bind(Args::positional(["sea"]))?;
/// assert_eq!((greet.name.as_str(), greet.times), ("sea", 1));
/// # Ok::<(), brine_functions::Error>(())
/// ```
#[macro_export]
macro_rules! arguments {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field_visibility:vis $field:ident: $type:ty $(= $default:expr)?),* $(,)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[deny(dead_code, reason = "an argument that is never read would be dropped silently")]
        $visibility struct $name {
            $($(#[doc = $doc])* $field_visibility $field: $type,)*
        }

        impl $crate::Arguments for $name {
            const PARAMS: &'static [$crate::Param] = &[$($crate::Param {
                field: stringify!($field),
                doc: concat!($($doc),*),
                role: <$type as $crate::arguments::FromArgument>::ROLE,
                required: <$type as $crate::arguments::FromArgument>::REQUIRED && stringify!($($default)?).is_empty(),
                default: stringify!($($default)?),
            }),*];

            #[inline(never)]
            fn bind(args: $crate::Args) -> $crate::Result<Self> {
                const CONVERTERS: &[$crate::arguments::Converter] =
                    &[$($crate::arguments!(@converter $type $(, $default)?)),*];
                let mut bound = $crate::arguments::Bound::new(Self::PARAMS, CONVERTERS, args)?;
                Ok(Self { $($field: $crate::arguments!(@take bound $($default)?),)* })
            }
        }
    )*};
    (@converter $type:ty) => { $crate::arguments::without_default::<$type> };
    (@converter $type:ty, $default:expr) => { $crate::arguments::with_default::<$type> };
    (@take $bound:ident) => { $bound.take() };
    (@take $bound:ident $default:expr) => { $bound.take_or(|| $default) };
}

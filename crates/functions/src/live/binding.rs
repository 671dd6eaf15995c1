//! Binding arguments without copying them.

use brine_jinja::{Args, Dict, Object};
use brine_value::Value;

use crate::arguments::{FromArgument, Role, review};
use crate::target::Matcher;
use crate::{Error, Param, Result};

/// The live counterpart of [`FromArgument`].
pub trait FromObject: Sized {
    const ROLE: Role = Role::Honoured;
    const REQUIRED: bool = true;

    fn from_object(object: Object) -> Result<Self>;
}

impl FromObject for Object {
    fn from_object(object: Object) -> Result<Self> {
        Ok(object)
    }
}

impl FromObject for Dict {
    fn from_object(object: Object) -> Result<Self> {
        Ok(object.as_dict().ok_or_else(|| object.expected("a dict"))?.clone())
    }
}

impl FromObject for bool {
    fn from_object(object: Object) -> Result<Self> {
        Ok(object.is_truthy()?)
    }
}

impl<T: FromObject> FromObject for Option<T> {
    const REQUIRED: bool = false;

    fn from_object(object: Object) -> Result<Self> {
        if object.is_none() { Ok(None) } else { T::from_object(object).map(Some) }
    }
}

macro_rules! copied {
    ($($type:ty),*) => {$(
        impl FromObject for $type {
            fn from_object(object: Object) -> Result<Self> {
                Self::from_argument(object.to_value()?)
            }
        }
    )*};
}

copied!(Matcher, String, Value);

/// The named arguments that are left over.
pub struct Keywords(pub Dict);

impl FromObject for Keywords {
    const ROLE: Role = Role::Keywords;
    const REQUIRED: bool = false;

    fn from_object(object: Object) -> Result<Self> {
        Dict::from_object(object).map(Self)
    }
}

/// The unnamed arguments that are left over.
pub struct Rest(pub Vec<Object>);

impl FromObject for Rest {
    const ROLE: Role = Role::Rest;
    const REQUIRED: bool = false;

    fn from_object(object: Object) -> Result<Self> {
        Ok(Self(object.items()?))
    }
}

/// Implemented by [`live_arguments!`].
pub trait LiveArguments: Sized {
    const PARAMS: &'static [Param];

    fn bind(args: Args) -> Result<Self>;
}

impl LiveArguments for () {
    const PARAMS: &'static [Param] = &[];

    fn bind(args: Args) -> Result<Self> {
        Bound::new(Self::PARAMS, args).map(drop)
    }
}

/// Declares arguments as [`arguments!`](crate::arguments!) does, with types that are [`FromObject`].
macro_rules! live_arguments {
    ($(struct $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?),* $(,)? })*) => {$(
        struct $name {
            $($field: $type,)*
        }

        impl $crate::live::LiveArguments for $name {
            const PARAMS: &'static [$crate::Param] = &[$($crate::Param {
                field: stringify!($field),
                doc: concat!($($doc),*),
                role: <$type as $crate::live::FromObject>::ROLE,
                required: <$type as $crate::live::FromObject>::REQUIRED && stringify!($($default)?).is_empty(),
                default: stringify!($($default)?),
            }),*];

            fn bind(args: brine_jinja::Args) -> $crate::Result<Self> {
                let mut bound = $crate::live::Bound::new(Self::PARAMS, args)?;
                Ok(Self { $($field: bound.take(None$(.or(Some($default.into())))?)?,)* })
            }
        }
    )*};
}
pub(crate) use live_arguments;

/// The object given for each parameter, handed out in order.
pub struct Bound {
    params: std::slice::Iter<'static, Param>,
    positional: std::vec::IntoIter<Object>,
    named: Args,
}

impl Bound {
    pub fn new(params: &'static [Param], mut args: Args) -> Result<Self> {
        let outline = crate::Args {
            positional: vec![Value::Null; args.positional.len()],
            named: args.keywords.iter().map(|(name, _)| (&**name, Value::Null)).collect(),
        };
        match review(params, &outline).into_iter().find(|remark| remark.is_fatal) {
            Some(fault) => Err(Error::new(fault.message)),
            None => Ok(Self {
                params: params.iter(),
                positional: std::mem::take(&mut args.positional).into_iter(),
                named: args,
            }),
        }
    }

    /// `None` asks for the default too, unless the type has a use for it.
    pub fn take<T: FromObject>(&mut self, default: Option<Object>) -> Result<T> {
        let name = self.params.next().map_or("", Param::name);
        let given = match T::ROLE {
            Role::Rest => Some(self.positional.by_ref().collect()),
            Role::Keywords => Some(self.named.keywords.drain(..).collect::<Dict>().into()),
            _ => self.positional.next().or_else(|| self.named.take(name)),
        };
        let converted = match (given, default) {
            (Some(Object::None), Some(default)) => T::from_object(Object::None).or_else(|_| T::from_object(default)),
            (given, default) => T::from_object(given.or(default).unwrap_or_default()),
        };
        converted.map_err(|cause| Error::during(format_args!("the argument '{name}' is not valid"), cause))
    }
}

//! Functions over a template's live objects.
//!
//! Trees change what `pillar.get` returns and expect `defaults.merge` to change its argument, so these functions
//! cannot work on copies. Each is written once, here; a caller with plain data gets its arguments converted.

mod binding;
mod root;

use brine_jinja::Object;

pub(crate) use binding::live_arguments;
pub use binding::{Bound, FromObject, Keywords, LiveArguments, Rest};
pub use root::{KeyPath, Root};

use crate::render::Renderer;
use crate::{Args, Context, Param, Result, Return};

pub type Body = fn(&Renderer, brine_jinja::Args) -> Result<Object>;

/// Declares a module's `FUNCTIONS` as [`functions!`](crate::functions!) would, and their `LIVE` bodies by name.
/// A body is `fn(&Renderer, impl LiveArguments) -> Result<Object>`.
macro_rules! live_functions {
    ($($(#[doc = $doc:literal])* $name:literal => $body:expr, $access:ident $(, $feature:ident)*;)*) => {
        pub const LIVE: &[(&str, $crate::live::Body)] = &[$(($name, live_functions!(@bound $body))),*];

        pub const FUNCTIONS: &[$crate::Function] = &[$($crate::Function {
            name: $name,
            doc: concat!($($doc),*),
            params: $crate::live::params_of($body),
            access: $crate::Access::$access,
            features: &[$($crate::Feature::$feature),*],
            body: |context, args| $crate::live::call_with_plain_data(context, args, live_functions!(@bound $body)),
        }),*];
    };
    (@bound $body:expr) => { |renderer, args| $body(renderer, $crate::live::LiveArguments::bind(args)?) };
}
pub(crate) use live_functions;

pub const fn params_of<A: LiveArguments>(_: fn(&Renderer, A) -> Result<Object>) -> &'static [Param] {
    A::PARAMS
}

pub fn call_with_plain_data(context: &Context, args: Args, body: Body) -> Result<Return> {
    let args = brine_jinja::Args {
        positional: args.positional.iter().map(Object::from).collect(),
        keywords: args.named.iter().map(|(name, value)| (name.to_string().into(), value.into())).collect(),
    };
    Ok(body(&Renderer::new(context), args)?.to_value()?.into())
}

/// A template's arguments, copied for a function that takes plain data.
pub fn to_plain(args: &brine_jinja::Args) -> Result<Args> {
    let named = args.keywords.iter().map(|(name, value)| Ok((&**name, value.to_value()?)));
    Ok(Args {
        positional: args.positional.iter().map(Object::to_value).collect::<Result<_, _>>()?,
        named: named.collect::<Result<_>>()?,
    })
}

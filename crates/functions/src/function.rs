use std::ops::Deref;

use brine_value::Value;
use serde::{Deserialize, Serialize};

use crate::arguments::Role;
use crate::{Args, Arguments, Context, Param, Result};

/// What a function returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Return {
    pub value: Value,
    /// Whether the job counts as failed all the same, as when a command's status is not zero.
    pub failed: bool,
}

impl<T: Into<Value>> From<T> for Return {
    fn from(value: T) -> Self {
        Self { value: value.into(), failed: false }
    }
}

/// What a job has to prepare before it calls a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Needs neither grains nor pillar, and changes nothing.
    Bare,
    /// Changes nothing, so it takes no turn and no lock.
    Reads,
    Changes,
}

/// Something that callers have to know of a function, and that its access and parameters do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A shell reads its command even within a state. See [`Function::without_shell`].
    KeepsShell,
    /// It reads the pillar whatever its arguments are. A job that calls another function compiles the pillar only if
    /// the call names a `template`.
    NeedsPillar,
}

/// The context of a function that declares [`Access::Changes`]. Only this leads to a handle that writes.
pub struct ChangeContext(Context);

impl ChangeContext {
    /// Only [`functions!`](crate::functions!) calls this.
    #[doc(hidden)]
    pub fn new(context: &Context) -> Self {
        Self(context.clone())
    }
}

impl Deref for ChangeContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}

/// An execution function, such as `cmd.run`. Declare one with [`functions!`](crate::functions!).
pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    pub params: &'static [Param],
    pub access: Access,
    pub features: &'static [Feature],
    pub body: fn(&Context, Args) -> Result<Return>,
}

impl Function {
    /// Lets [`functions!`](crate::functions!) read the parameters off a body's type.
    pub const fn params_of<C, A: Arguments, R>(_: fn(&C, A) -> Result<R>) -> &'static [Param] {
        A::PARAMS
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Returns whether it has a parameter of this name, and acts on it.
    pub fn takes(&self, name: &str) -> bool {
        self.params.iter().any(|param| param.name() == name && param.role == Role::Honoured)
    }

    /// `args`, made to say that no shell is to read the command, unless they ask for one. That is Salt's default for
    /// a call from within a state, and trees rely on it to pass data unquoted.
    pub fn without_shell(&self, mut args: Args) -> Args {
        const FLAG: &str = "python_shell";
        let position = self.params.iter().position(|param| param.name() == FLAG);
        let is_unset = position.is_some_and(|position| args.positional.len() <= position);
        if is_unset && !self.has(Feature::KeepsShell) && args.named.get(FLAG).is_none_or(Value::is_null) {
            args.named.insert(FLAG, false);
        }
        args
    }
}

/// Declares a module's functions, each as `"name" => body, access;` under its doc, with any [`Feature`]s last.
/// A body is `fn(&Context, impl Arguments) -> Result<impl Into<Return>>`. With the access `Changes`, it may take a
/// [`ChangeContext`] instead.
#[macro_export]
macro_rules! functions {
    ($($(#[doc = $doc:literal])* $name:literal => $body:expr, $access:ident $(, $feature:ident)*;)*) => {
        &[$($crate::Function {
            name: $name,
            doc: concat!($($doc),*),
            params: $crate::functions!(@params $access $body),
            access: $crate::Access::$access,
            features: &[$($crate::Feature::$feature),*],
            body: |context, args| $body($crate::functions!(@context $access context), $crate::Arguments::bind(args)?).map(Into::into),
        }),*]
    };
    (@params Changes $body:expr) => { $crate::Function::params_of($body) };
    (@params $access:ident $body:expr) => { $crate::Function::params_of::<$crate::Context, _, _>($body) };
    (@context Changes $context:ident) => { &$crate::ChangeContext::new($context) };
    (@context $access:ident $context:ident) => { $context };
}

/// Modules of functions, searched by name.
pub struct Registry(pub &'static [&'static [Function]]);

impl Registry {
    pub fn all(&self) -> impl Iterator<Item = &'static Function> + use<> {
        self.0.iter().copied().flatten()
    }

    pub fn find(&self, name: &str) -> Option<&'static Function> {
        self.all().find(|function| function.name == name)
    }
}

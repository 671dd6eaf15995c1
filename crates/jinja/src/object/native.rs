use std::rc::Rc;

use crate::error::bail;
use crate::{Args, Object, Result};

/// An object that the caller implements, such as `salt`.
pub trait Native {
    /// What sort of object this is, worded to follow "found" in a message.
    fn kind(&self) -> &'static str;

    /// `object.name`, `object['name']` and `'name' in object`.
    fn attribute(&self, _name: &str) -> Option<Object> {
        None
    }

    /// Returns the error for using an attribute that is not there, if there is a better one than the general.
    fn describe_missing(&self, _name: &str) -> Option<crate::Error> {
        None
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _args: Args) -> Result<Object> {
        bail!("{} cannot be called", self.kind())
    }
}

struct Function<F>(F);

impl<F: Fn(Args) -> Result<Object>> Native for Function<F> {
    fn kind(&self) -> &'static str {
        "a function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Object> {
        (self.0)(args)
    }
}

impl Object {
    pub fn native(native: impl Native + 'static) -> Self {
        Self::Native(Rc::new(native))
    }

    /// A callable object.
    pub fn function(body: impl Fn(Args) -> Result<Object> + 'static) -> Self {
        Self::native(Function(body))
    }
}

use std::rc::Rc;

use brine_value::suggest::did_you_mean;

use crate::{Error, Object, Result, methods};

/// A value that is not there. Testing for it is cheap: its message is only built if it is used.
#[derive(Clone)]
pub struct Undefined {
    describe: Rc<dyn Fn() -> String>,
    /// Whether it passes for empty, as the result of `a if false` does.
    tolerated: bool,
}

impl Undefined {
    pub(crate) fn error(&self) -> Error {
        Error::new((self.describe)())
    }

    /// Fails unless this value may pass for empty.
    pub(crate) fn tolerate(&self) -> Result<()> {
        if self.tolerated { Ok(()) } else { Err(self.error()) }
    }
}

impl Object {
    /// An undefined value, with the message that using it gives.
    pub fn undefined(describe: impl Fn() -> String + 'static) -> Self {
        Self::Undefined(Rc::new(Undefined { describe: Rc::new(describe), tolerated: false }))
    }

    /// Lets an undefined value pass for empty.
    pub(crate) fn tolerated(mut self) -> Self {
        if let Self::Undefined(undefined) = &mut self {
            Rc::make_mut(undefined).tolerated = true;
        }
        self
    }

    /// What looking up `key` gives when this object has nothing under it.
    pub(crate) fn missing(&self, key: Object) -> Self {
        let owner = self.clone();
        Self::undefined(move || describe_missing(&owner, &key))
    }
}

fn describe_missing(owner: &Object, key: &Object) -> String {
    let Some(name) = key.as_str() else {
        return format!("{} has no item {key:?}", owner.kind());
    };
    let mut names = match owner {
        Object::Dict(dict) | Object::Namespace(dict) => dict.names(),
        Object::Runtime(runtime) => runtime.attribute_names(),
        Object::Native(native) => match native.describe_missing(name) {
            Some(message) => return message,
            None => Vec::new(),
        },
        _ => Vec::new(),
    };
    names.extend(methods::names(owner).into_iter().map(str::to_owned));
    let noun = if owner.as_dict().is_some() { "key" } else { "attribute" };
    format!("{} has no {noun} {key:?}{}", owner.kind(), did_you_mean(name, names.iter().map(String::as_str)))
}

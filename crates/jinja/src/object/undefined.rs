use std::rc::Rc;

use brine_error::Kind;
use brine_value::suggest::did_you_mean;

use crate::{Error, Object, Result, methods};

/// A value that is not there. Testing for it is cheap: its message is only built if it is used.
#[derive(Clone)]
pub struct Undefined {
    describe: Rc<dyn Fn() -> Error>,
    /// Whether it passes for empty, as the result of `a if false` does.
    tolerated: bool,
}

impl Undefined {
    pub(crate) fn error(&self) -> Error {
        (self.describe)()
    }

    /// Fails unless this value may pass for empty.
    pub(crate) fn tolerate(&self) -> Result<()> {
        if self.tolerated { Ok(()) } else { Err(self.error()) }
    }
}

impl Object {
    /// An undefined value, with the message that using it gives.
    pub fn undefined(describe: impl Fn() -> String + 'static) -> Self {
        Self::undefined_with(move || Error::new(describe()))
    }

    /// Makes an undefined value, with the error that using it gives.
    pub(crate) fn undefined_with(describe: impl Fn() -> Error + 'static) -> Self {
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
        Self::undefined_with(move || describe_missing(&owner, &key))
    }
}

fn describe_missing(owner: &Object, key: &Object) -> Error {
    let Some(name) = key.as_str() else {
        return Error::new(format_args!("{} has no item {key:?}", owner.kind()));
    };
    let mut names = match owner {
        Object::Dict(dict) | Object::Namespace(dict) => dict.names(),
        Object::Runtime(runtime) => runtime.attribute_names(),
        Object::Native(native) => match native.describe_missing(name) {
            Some(error) => return error,
            None => Vec::new(),
        },
        _ => Vec::new(),
    };
    names.extend(methods::names(owner).into_iter().map(str::to_owned));
    let (noun, kind) = if owner.as_dict().is_some() { ("key", Kind::MissingKey) } else { ("attribute", Kind::Other) };
    let hint = did_you_mean(name, names.iter().map(String::as_str));
    Error::new(format_args!("{} has no {noun} {key:?}{hint}", owner.kind())).about(kind, name)
}

use brine_value::suggest::did_you_mean;

use crate::error::bail;
use crate::{Object, Result, Text};

/// The arguments of a call, as the template gave them.
#[derive(Clone, Debug, Default)]
pub struct Args {
    pub positional: Vec<Object>,
    pub keywords: Vec<(Text, Object)>,
}

impl Args {
    /// Matches the arguments to parameters, as Python would: `let ([path], [mode]) = args.bind(["path"], ["mode"])?`.
    pub fn bind<const R: usize, const O: usize>(
        self,
        required: [&str; R],
        optional: [&str; O],
    ) -> Result<([Object; R], [Option<Object>; O])> {
        if self.positional.len() > R + O {
            bail!("too many arguments: {} given, at most {} taken", self.positional.len(), R + O);
        }
        let mut positional = self.positional.into_iter();
        let mut leading = required.map(|_| positional.next());
        let mut trailing = optional.map(|_| positional.next());
        let names = || required.into_iter().chain(optional);
        for (name, value) in self.keywords {
            match names().zip(leading.iter_mut().chain(&mut trailing)).find(|(known, _)| *known == &*name) {
                None => bail!("there is no argument '{name}'{}", did_you_mean(&name, names())),
                Some((_, Some(_))) => bail!("the argument '{name}' is given twice"),
                Some((_, slot)) => *slot = Some(value),
            }
        }
        if let Some((name, _)) = required.iter().zip(&leading).find(|(_, value)| value.is_none()) {
            bail!("the argument '{name}' is missing");
        }
        Ok((leading.map(Option::unwrap_or_default), trailing))
    }

    /// Takes one keyword argument out.
    pub fn take(&mut self, name: &str) -> Option<Object> {
        let index = self.keywords.iter().position(|(given, _)| &**given == name)?;
        Some(self.keywords.remove(index).1)
    }

    pub(crate) fn take_first(&mut self) -> Option<Object> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// Checks that there are no arguments.
    pub(crate) fn none(self) -> Result<()> {
        self.bind([], []).map(drop)
    }

    pub(crate) fn one(self, name: &str) -> Result<Object> {
        self.bind([name], []).map(|([value], [])| value)
    }

    pub(crate) fn optional(self, name: &str) -> Result<Option<Object>> {
        self.bind([], [name]).map(|([], [value])| value)
    }

    /// Any number of arguments, none of them by keyword.
    pub(crate) fn rest(self) -> Result<Vec<Object>> {
        Self { positional: Vec::new(), keywords: self.keywords }.none()?;
        Ok(self.positional)
    }
}

/// Reading an argument that may have been left out.
pub(crate) trait Optional {
    /// The argument, unless it is absent or `None`.
    fn given(&self) -> Option<&Object>;

    fn flag_or(&self, default: bool) -> Result<bool>;

    fn str_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        self.given().map_or(Ok(default), Object::need_str)
    }

    fn int_or(&self, default: i128) -> Result<i128> {
        self.given().map_or(Ok(default), Object::need_int)
    }

    fn count_or(&self, default: usize) -> Result<usize> {
        self.given().map_or(Ok(default), Object::need_count)
    }

    /// A maximum, where leaving it out or a negative number means no maximum.
    fn maximum(&self) -> Result<usize> {
        Ok(usize::try_from(self.int_or(-1)?).unwrap_or(usize::MAX))
    }
}

impl Optional for Option<Object> {
    fn given(&self) -> Option<&Object> {
        self.as_ref().filter(|value| !value.is_none())
    }

    fn flag_or(&self, default: bool) -> Result<bool> {
        self.as_ref().map_or(Ok(default), Object::is_truthy)
    }
}

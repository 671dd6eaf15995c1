use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

use crate::{Dict, Object, Text};

/// The variables of a file, a macro call or one turn of a loop.
#[derive(Default)]
pub(super) struct Scope {
    variables: Dict,
    parent: Option<Rc<Scope>>,
    /// The variables that an import set last, which other files cannot import in turn.
    imported: RefCell<Vec<Text>>,
}

impl Scope {
    pub fn root() -> Rc<Self> {
        Rc::default()
    }

    pub fn child(self: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self { parent: Some(Rc::clone(self)), ..Self::default() })
    }

    /// A scope for another file, which sees what is visible here now and nothing that is set later.
    pub fn snapshot(&self) -> Rc<Self> {
        let copy = Self::root();
        for scope in self.chain().collect::<Vec<_>>().into_iter().rev() {
            for (name, value) in scope.variables.entries() {
                if let Object::Str(name) = name {
                    copy.variables.set(name, value);
                }
            }
        }
        copy.child()
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Object> {
        self.chain().find_map(|scope| scope.variables.get_str(name))
    }

    pub fn set(&self, name: &Text, value: Object) {
        self.imported.borrow_mut().retain(|imported| imported != name);
        self.variables.set(name.clone(), value);
    }

    pub fn set_imported(&self, name: &Text, value: Object) {
        self.set(name, value);
        self.imported.borrow_mut().push(name.clone());
    }

    /// The variable that another file gets when it imports `name` from this one.
    pub fn export(&self, name: &str) -> Option<Object> {
        let is_private = name.starts_with('_') || self.imported.borrow().iter().any(|imported| &**imported == name);
        self.variables.get_str(name).filter(|_| !is_private)
    }

    pub fn exported_names(&self) -> Vec<String> {
        self.variables.names().into_iter().filter(|name| self.export(name).is_some()).collect()
    }

    pub fn visible_names(&self) -> Vec<String> {
        self.chain().flat_map(|scope| scope.variables.names()).collect()
    }

    pub fn clear(&self) {
        self.variables.clear();
    }
}

//! The storage behind lists and dicts: shared, counted towards the memory limit, and freed without deep recursion.

use std::any::Any;
use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;

use crate::limits;

pub(super) trait Contents: Default + 'static {
    /// The bytes that the collection holds directly.
    fn footprint(&self) -> usize;
}

pub(super) struct Shared<T: Contents>(Rc<Storage<T>>);

struct Storage<T: Contents>(RefCell<T>);

impl<T: Contents> Shared<T> {
    pub(super) fn new(contents: T) -> Self {
        limits::charge(weight(&contents));
        Self(Rc::new(Storage(RefCell::new(contents))))
    }

    pub(super) fn borrow(&self) -> Ref<'_, T> {
        self.0.0.borrow()
    }

    /// `change` must not read any collection: it could be this one.
    pub(super) fn edit<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut contents = self.0.0.borrow_mut();
        limits::release(weight(&*contents));
        let result = change(&mut contents);
        limits::charge(weight(&*contents));
        result
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }
}

fn weight<T: Contents>(contents: &T) -> usize {
    size_of::<T>() + 32 + contents.footprint()
}

impl<T: Contents> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

thread_local! {
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// A loop can nest lists a million deep, so what lies too far down is left for the outermost drop to free.
impl<T: Contents> Drop for Storage<T> {
    fn drop(&mut self) {
        const MAX_DROP_DEPTH: usize = 32;
        let contents = self.0.take();
        limits::release(weight(&contents));
        let depth = DROP_DEPTH.get();
        if depth >= MAX_DROP_DEPTH {
            return POSTPONED.with_borrow_mut(|postponed| postponed.push(Box::new(contents)));
        }
        DROP_DEPTH.set(depth + 1);
        drop(contents);
        while depth == 0
            && let Ok(Some(contents)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop())
        {
            drop(contents);
        }
        DROP_DEPTH.set(depth);
    }
}

//! Whole files, and how one extends another.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::Renderer;
use super::runtime::Part;
use super::scope::Scope;
use crate::error::bail;
use crate::syntax::ast::{Block, Expr};
use crate::{Object, Result, Template, Text};

/// A file and those that it extends, which share their top-level variables.
pub(super) struct Inheritance {
    scope: Rc<Scope>,
    /// The child first.
    templates: RefCell<Vec<Arc<Template>>>,
    /// The parent that runs once the current file ends, and the line that named it.
    pending: RefCell<Option<(Arc<Template>, u32)>>,
}

/// One definition of a block: what `super` or `self.name` stands for.
pub(super) struct BlockReference {
    inheritance: Rc<Inheritance>,
    /// Which of the inheritance's templates holds the definition.
    generation: usize,
    template: Arc<Template>,
    block: Arc<Block>,
    scope: Rc<Scope>,
}

impl Inheritance {
    /// The first definition of the block `name` from `generation` on.
    fn find(self: &Rc<Self>, name: &str, generation: usize, scope: &Rc<Scope>) -> Option<BlockReference> {
        self.templates.borrow().iter().enumerate().skip(generation).find_map(|(generation, template)| {
            let block = Arc::clone(template.document.blocks.iter().find(|block| &*block.name == name)?);
            let (inheritance, template, scope) = (Rc::clone(self), Arc::clone(template), Rc::clone(scope));
            Some(BlockReference { inheritance, generation, template, block, scope })
        })
    }

    pub fn reference(self: &Rc<Self>, name: &str) -> Option<Object> {
        self.find(name, 0, &self.scope).map(|block| Part::Block(block).into())
    }
}

impl BlockReference {
    pub fn overridden(&self) -> Object {
        let name = self.block.name.clone();
        match self.inheritance.find(&name, self.generation + 1, &self.scope) {
            Some(block) => Part::Block(block).into(),
            None => Object::undefined(move || format!("no parent template has a block '{name}'")),
        }
    }
}

impl Renderer<'_> {
    /// Runs a file with `scope` as its top level.
    pub(super) fn run_file(&mut self, template: &Arc<Template>, scope: &Rc<Scope>) -> Result<()> {
        let inheritance = Inheritance { scope: Rc::clone(scope), templates: RefCell::default(), pending: None.into() };
        let inheritance = Rc::new(inheritance);
        let outer = self.inheritance.replace(Rc::clone(&inheritance));
        let result = self.run_generation(template, &inheritance);
        self.inheritance = outer;
        result
    }

    fn run_generation(&mut self, template: &Arc<Template>, inheritance: &Rc<Inheritance>) -> Result<()> {
        let scope = &inheritance.scope;
        inheritance.templates.borrow_mut().push(Arc::clone(template));
        if !template.document.blocks.is_empty() {
            self.cyclic_scopes.push(Rc::downgrade(scope));
            scope.set_imported(&"self".into(), Part::Blocks(Rc::clone(inheritance)).into());
        }
        self.enter(template, |renderer| {
            let muted = mem::take(&mut renderer.output.muted);
            renderer.run(&template.document.body, scope)?;
            renderer.output.muted = false;
            if let Some((parent, line)) = inheritance.pending.take() {
                let result = renderer.run_generation(&parent, inheritance);
                result.map_err(|error| error.reached_by("extended from").at(template, line))?;
            }
            renderer.output.muted = muted;
            Ok(())
        })
    }

    pub(super) fn extend(&mut self, name: &Expr, scope: &Rc<Scope>, line: u32) -> Result<()> {
        let name = self.evaluate(name, scope)?;
        let parent = self.require_file(&name)?.template;
        if self.inheritance.as_ref().is_some_and(|files| files.pending.replace(Some((parent, line))).is_some()) {
            bail!("a template can extend only one other");
        }
        self.output.muted = true;
        Ok(())
    }

    /// Prints, where `block` stands, the definition that overrides all others.
    pub(super) fn place_block(&mut self, block: &Arc<Block>, scope: &Rc<Scope>) -> Result<()> {
        let Some(inheritance) = self.inheritance.clone().filter(|_| !self.output.muted) else { return Ok(()) };
        match inheritance.find(&block.name, 0, if block.scoped { scope } else { &inheritance.scope }) {
            Some(found) if found.block.required => bail!("the required block '{}' is not overridden", block.name),
            Some(found) => self.run_block(&found).map_err(|error| error.reached_by("placed at")),
            // The block stands in an imported macro.
            None => self.run(&block.body, &scope.child()).map(drop),
        }
    }

    fn run_block(&mut self, reference: &BlockReference) -> Result<()> {
        let scope = reference.scope.child();
        scope.set(&"super".into(), reference.overridden());
        self.enter(&reference.template, |renderer| renderer.run(&reference.block.body, &scope)).map(drop)
    }

    pub(super) fn call_block(&mut self, reference: &BlockReference) -> Result<Text> {
        self.capture(|renderer| renderer.run_block(reference)).map(|(text, ())| text)
    }
}

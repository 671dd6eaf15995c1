use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::Renderer;
use super::runtime::{Part, Runtime};
use super::scope::Scope;
use super::statement::Flow;
use crate::error::bail;
use crate::syntax::ast::For;
use crate::{Args, List, Object, Result, Template, Text, limits};

/// The variable `loop`.
pub(super) struct Loop {
    definition: Arc<For>,
    template: Arc<Template>,
    scope: Rc<Scope>,
    /// Live, so that items appended on the way are visited too.
    source: List,
    /// How many items of `source` the condition has been run on. It runs late, as it may read what the body changes.
    examined: Cell<usize>,
    /// The items that met the condition, or `source` itself if there is none.
    accepted: List,
    index: Cell<usize>,
    depth: usize,
    /// The arguments of the last call to `loop.changed`, as its only item.
    last_changed: List,
}

impl Loop {
    pub const ATTRIBUTES: &str =
        "index index0 revindex revindex0 first last length depth depth0 previtem nextitem cycle changed";

    pub fn attribute(&self, name: &str) -> Option<Object> {
        let (index, length) = (self.index.get(), self.accepted.len());
        Some(match name {
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "revindex" => length.saturating_sub(index).into(),
            "revindex0" => length.saturating_sub(index + 1).into(),
            "first" => (index == 0).into(),
            "last" => (index + 1 >= length).into(),
            "length" => length.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => self.accepted.get(index.checked_sub(1)?)?,
            "nextitem" => self.accepted.get(index + 1)?,
            "cycle" => Object::function(move |args| {
                let choices = args.rest()?;
                let Some(chosen) = index.checked_rem(choices.len()) else { bail!("loop.cycle needs arguments") };
                Ok(choices[chosen].clone())
            }),
            "changed" => {
                let last = self.last_changed.clone();
                Object::function(move |args| {
                    let current = Object::tuple(args.rest()?);
                    let changed = last.find(&current)?.is_none();
                    last.edit(|last| *last = vec![current]);
                    Ok(changed.into())
                })
            }
            _ => return None,
        })
    }
}

impl Renderer<'_> {
    pub(super) fn for_loop(&mut self, definition: &Arc<For>, scope: &Rc<Scope>) -> Result<Flow> {
        let items = self.evaluate(&definition.items, scope)?;
        self.iterate(definition, &items, scope, 0)
    }

    /// `loop(items)` in a recursive loop.
    pub(super) fn call_loop(&mut self, state: &Loop, args: Args) -> Result<Text> {
        if !state.definition.recursive {
            bail!("only a loop marked 'recursive' can be called");
        }
        let items = args.one("iterable")?;
        let run = |renderer: &mut Self| renderer.iterate(&state.definition, &items, &state.scope, state.depth + 1);
        self.enter(&state.template, |renderer| renderer.capture(run)).map(|(text, _)| text)
    }

    fn iterate(&mut self, definition: &Arc<For>, items: &Object, scope: &Rc<Scope>, depth: usize) -> Result<Flow> {
        let source = if let Object::List(list) = items { list.clone() } else { items.items()?.into() };
        let variable = Rc::new(Runtime(Part::Loop(Loop {
            definition: Arc::clone(definition),
            template: Arc::clone(&self.template),
            scope: Rc::clone(scope),
            accepted: if definition.condition.is_some() { List::default() } else { source.clone() },
            source,
            examined: Cell::new(0),
            index: Cell::new(0),
            depth,
            last_changed: List::default(),
        })));
        let (name, mut index) = (Text::from("loop"), 0);
        while let Part::Loop(state) = &variable.0
            && let Some(item) = self.accepted_item(state, index)?
        {
            limits::step()?;
            state.index.set(index);
            index += 1;
            let inner = scope.child();
            inner.set(&name, Object::Runtime(Rc::clone(&variable)));
            self.assign(&definition.target, item, &inner)?;
            if self.run(&definition.body, &inner)? == Flow::Break {
                break;
            }
        }
        if index == 0 { self.run(&definition.otherwise, &scope.child()) } else { Ok(Flow::Finished) }
    }

    fn accepted_item(&mut self, state: &Loop, index: usize) -> Result<Option<Object>> {
        while let Some(condition) = &state.definition.condition
            && state.accepted.len() <= index
            && let Some(item) = state.source.get(state.examined.get())
        {
            limits::step()?;
            state.examined.set(state.examined.get() + 1);
            let inner = state.scope.child();
            self.assign(&state.definition.target, item.clone(), &inner)?;
            if self.holds(condition, &inner)? {
                state.accepted.extend([item])?;
            }
        }
        Ok(state.accepted.get(index))
    }

    /// Examines as many items as it takes to know the attribute `name`.
    pub(super) fn look_ahead(&mut self, state: &Loop, name: &str) -> Result<()> {
        match name {
            "last" | "nextitem" => self.accepted_item(state, state.index.get() + 1).map(drop),
            "length" | "revindex" | "revindex0" => self.accepted_item(state, usize::MAX).map(drop),
            _ => Ok(()),
        }
    }
}

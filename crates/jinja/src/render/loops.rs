use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::Renderer;
use super::runtime::{Part, Runtime};
use super::scope::Scope;
use super::statement::Flow;
use crate::error::bail;
use crate::syntax::ast::For;
use crate::{Args, Aspect, Dict, List, Object, Result, Template, Text, limits};

/// The variable `loop`.
pub(super) struct Loop {
    definition: Arc<For>,
    template: Arc<Template>,
    scope: Rc<Scope>,
    source: Source,
    /// How many items of `source` the condition has been run on. It runs late, as it may read what the body changes.
    examined: Cell<usize>,
    /// The items that met the condition, if there is one.
    accepted: Option<List>,
    index: Cell<usize>,
    depth: usize,
    /// The arguments of the last call to `loop.changed`, as its only item.
    last_changed: List,
}

/// What a loop reads, live: an item that the body appends or replaces is seen as in Python.
enum Source {
    List(List),
    Dict { dict: Dict, aspect: Aspect, length: usize },
}

impl Source {
    fn of(items: &Object) -> Result<Self> {
        let of_dict = |dict: &Dict, aspect| Self::Dict { dict: dict.clone(), aspect, length: dict.len() };
        Ok(match items {
            Object::List(list) => Self::List(list.clone()),
            Object::Dict(dict) => of_dict(dict, Aspect::Keys),
            Object::DictView(aspect, dict) => of_dict(dict, *aspect),
            other => Self::List(other.items()?.into()),
        })
    }

    fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Dict { length, .. } => *length,
        }
    }

    fn get(&self, index: usize) -> Result<Option<Object>> {
        match self {
            Self::List(list) => Ok(list.get(index)),
            Self::Dict { dict, aspect, length } if dict.len() == *length => Ok(dict.at(*aspect, index)),
            Self::Dict { .. } => bail!("the dict changed size during the loop; loop over a copy made with '| list'"),
        }
    }
}

impl Loop {
    pub const ATTRIBUTES: &str =
        "index index0 revindex revindex0 first last length depth depth0 previtem nextitem cycle changed";

    fn item(&self, index: usize) -> Result<Option<Object>> {
        self.accepted.as_ref().map_or_else(|| self.source.get(index), |accepted| Ok(accepted.get(index)))
    }

    pub fn attribute(&self, name: &str) -> Option<Object> {
        let (index, length) = (self.index.get(), self.accepted.as_ref().map_or(self.source.len(), List::len));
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
            "previtem" => self.item(index.checked_sub(1)?).ok()??,
            "nextitem" => self.item(index + 1).ok()??,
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
        let variable = Rc::new(Runtime(Part::Loop(Loop {
            definition: Arc::clone(definition),
            template: Arc::clone(&self.template),
            scope: Rc::clone(scope),
            source: Source::of(items)?,
            accepted: definition.condition.is_some().then(List::default),
            examined: Cell::new(0),
            index: Cell::new(0),
            depth,
            last_changed: List::default(),
        })));
        let (name, mut index, mut has_finished_a_turn) = (Text::from("loop"), 0, false);
        while let Part::Loop(state) = &variable.0
            && let Some(item) = self.accepted_item(state, index)?
        {
            limits::step()?;
            state.index.set(index);
            index += 1;
            let inner = scope.child();
            inner.set(&name, Object::Runtime(Rc::clone(&variable)));
            self.assign(&definition.target, item, &inner)?;
            match self.run(&definition.body, &inner)? {
                Flow::Finished => has_finished_a_turn = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        // As in Jinja, turns that were all cut short count as none.
        if has_finished_a_turn { Ok(Flow::Finished) } else { self.run(&definition.otherwise, &scope.child()) }
    }

    fn accepted_item(&mut self, state: &Loop, index: usize) -> Result<Option<Object>> {
        while let Some(condition) = &state.definition.condition
            && let Some(accepted) = state.accepted.as_ref().filter(|accepted| accepted.len() <= index)
            && let Some(item) = state.source.get(state.examined.get())?
        {
            limits::step()?;
            state.examined.set(state.examined.get() + 1);
            let inner = state.scope.child();
            self.assign(&state.definition.target, item.clone(), &inner)?;
            if self.holds(condition, &inner)? {
                accepted.extend([item])?;
            }
        }
        state.item(index)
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

use std::mem;
use std::rc::Rc;

use super::Renderer;
use super::scope::Scope;
use crate::error::bail;
use crate::limits::Level;
use crate::syntax::ast::{Body, Expr, Statement, StatementKind, Step, Target};
use crate::{Object, Result};

/// How a body ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Finished,
    Break,
    Continue,
}

impl Renderer<'_> {
    pub(super) fn run(&mut self, body: &Body, scope: &Rc<Scope>) -> Result<Flow> {
        let _level = Level::of_evaluation()?;
        for statement in body {
            match self.statement(statement, scope) {
                Ok(Flow::Finished) => {}
                Ok(flow) => return Ok(flow),
                Err(error) => return Err(error.at(&self.template, statement.line)),
            }
        }
        Ok(Flow::Finished)
    }

    fn statement(&mut self, Statement { kind, line }: &Statement, scope: &Rc<Scope>) -> Result<Flow> {
        use StatementKind::*;
        let done = match kind {
            If { branches, otherwise } => return self.branch(branches, otherwise, scope),
            For(definition) => return self.for_loop(definition, scope),
            Break => return Ok(Flow::Break),
            Continue => return Ok(Flow::Continue),
            Capture { target, filters, body } => return self.filter_body(target.as_ref(), filters, body, scope, *line),
            With(bindings, body) => return self.with(bindings, body, scope),
            Autoescape(enabled, body) => return self.with_autoescape(enabled, body, scope),
            Group(body) => return self.run(body, scope),
            Data(text) => self.output.write(text, &self.template, *line, true),
            Print(expr) => self.print(expr, scope, *line),
            Do(expr) => self.evaluate(expr, scope).map(drop),
            Set(target, expr) => self.evaluate(expr, scope).and_then(|value| self.assign(target, value, scope)),
            Macro(definition) => {
                self.define_macro(definition, scope);
                Ok(())
            }
            CallBlock { callee, arguments, caller } => self.call_with_body(callee, arguments, caller, scope, *line),
            Block(block) => self.place_block(block, scope),
            Extends(name) => self.extend(name, scope, *line),
            Include { source, ignore_missing } => self.include(source, *ignore_missing, scope, *line),
            Import { source, imported } => self.import(source, imported, scope),
        };
        done.map(|()| Flow::Finished)
    }

    fn print(&mut self, expr: &Expr, scope: &Rc<Scope>, line: u32) -> Result<()> {
        if self.output.muted {
            return Ok(());
        }
        self.last_macro_result = None;
        let text = self.evaluate(expr, scope)?.to_output()?;
        let text = if self.autoescape { text.escaped()? } else { text };
        if let Some(hook) = &self.environment.print_hook
            && self.last_macro_result.as_deref() != Some(&*text)
        {
            return self.output.write(&hook.replace(&text, self.output.is_captured()), &self.template, line, false);
        }
        self.output.write(&text, &self.template, line, false)
    }

    fn branch(&mut self, branches: &[(Expr, Body)], otherwise: &Body, scope: &Rc<Scope>) -> Result<Flow> {
        for (condition, body) in branches {
            if self.holds(condition, scope)? {
                return self.run(body, scope);
            }
        }
        self.run(otherwise, scope)
    }

    fn filter_body(
        &mut self,
        target: Option<&Target>,
        filters: &[Step],
        body: &Body,
        scope: &Rc<Scope>,
        line: u32,
    ) -> Result<Flow> {
        let (text, flow) = self.capture(|renderer| renderer.run(body, &scope.child()))?;
        if flow == Flow::Finished {
            let value = self.apply_steps(text.into(), filters, scope)?;
            match target {
                Some(target) => self.assign(target, value, scope)?,
                None => self.output.write(&value.to_text()?, &self.template, line, false)?,
            }
        }
        Ok(flow)
    }

    fn with(&mut self, bindings: &[(Target, Expr)], body: &Body, scope: &Rc<Scope>) -> Result<Flow> {
        let inner = scope.child();
        for (target, expr) in bindings {
            let value = self.evaluate(expr, scope)?;
            self.assign(target, value, &inner)?;
        }
        self.run(body, &inner)
    }

    fn with_autoescape(&mut self, enabled: &Expr, body: &Body, scope: &Rc<Scope>) -> Result<Flow> {
        let enabled = self.holds(enabled, scope)?;
        let outer = mem::replace(&mut self.autoescape, enabled);
        let flow = self.run(body, &scope.child());
        self.autoescape = outer;
        flow
    }

    pub(super) fn assign(&self, target: &Target, value: Object, scope: &Rc<Scope>) -> Result<()> {
        match target {
            Target::Name(name) => scope.set(name, value),
            Target::Attribute { namespace, name } => match self.variable(namespace, scope).defined()? {
                Object::Namespace(attributes) => attributes.set(name.clone(), value),
                other => bail!("only a namespace() takes 'set {namespace}.{name}', and this is {}", other.kind()),
            },
            Target::Unpack(targets) => {
                if !value.defined()?.is_iterable() {
                    bail!("cannot unpack {} into {} names", value.kind(), targets.len());
                }
                let items = value.items()?;
                if items.len() != targets.len() {
                    bail!("cannot unpack {} of length {} into {} names", value.kind(), items.len(), targets.len());
                }
                targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item, scope))?;
            }
        }
        Ok(())
    }
}

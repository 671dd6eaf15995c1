use std::rc::Rc;
use std::sync::Arc;

use brine_value::suggest::did_you_mean;

use super::Renderer;
use super::runtime::Part;
use super::scope::Scope;
use crate::error::bail;
use crate::syntax::ast::{Arguments, Expr, Macro};
use crate::{Args, Dict, Object, Result, Template, Text};

/// A macro, with the scope that it was defined in.
pub(super) struct Closure {
    definition: Arc<Macro>,
    template: Arc<Template>,
    scope: Rc<Scope>,
}

type Defaults<'a> = Vec<(&'a Text, &'a Expr)>;

impl Closure {
    pub fn attribute(&self, name: &str) -> Option<Object> {
        let Macro { name: own_name, parameters, uses, .. } = &*self.definition;
        Some(match name {
            "name" => own_name.clone().into(),
            "arguments" => Object::tuple(parameters.iter().map(|(name, _)| name.clone().into())),
            "catch_varargs" => uses.varargs.into(),
            "catch_kwargs" => uses.kwargs.into(),
            "caller" => uses.caller.into(),
            _ => return None,
        })
    }

    /// A scope that holds the arguments, and the defaults of the parameters that got none.
    fn bind(&self, mut args: Args) -> Result<(Rc<Scope>, Defaults<'_>)> {
        let Macro { name, parameters, uses, .. } = &*self.definition;
        let (scope, mut defaults) = (self.scope.child(), Vec::new());
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        for (parameter, default) in parameters {
            let value = positional.next().or_else(|| args.take(parameter)).unwrap_or_else(|| {
                defaults.extend(default.as_ref().map(|default| (parameter, default)));
                let (name, parameter) = (name.clone(), parameter.clone());
                Object::undefined(move || format!("the macro '{name}' was called without '{parameter}'"))
            });
            scope.set(parameter, value);
        }
        if uses.caller {
            let absent = || Object::undefined(|| "'caller' is undefined outside a 'call' tag".into());
            scope.set(&"caller".into(), args.take("caller").unwrap_or_else(absent));
        }
        if uses.varargs {
            scope.set(&"varargs".into(), Object::tuple(positional));
        } else if positional.len() > 0 {
            bail!("too many arguments: the macro '{name}' takes at most {}", parameters.len());
        }
        if uses.kwargs {
            scope.set(&"kwargs".into(), Dict::from_iter(args.keywords).into());
        } else if let Some((keyword, _)) = args.keywords.first() {
            let mut known = parameters.iter().map(|(name, _)| &**name);
            if known.clone().any(|name| name == &**keyword) {
                bail!("the argument '{keyword}' is given twice");
            }
            bail!("the macro '{name}' has no argument '{keyword}'{}", did_you_mean(keyword, &mut known));
        }
        Ok((scope, defaults))
    }
}

impl Renderer<'_> {
    fn closure(&self, definition: &Arc<Macro>, scope: &Rc<Scope>) -> Object {
        let template = Arc::clone(&self.template);
        Part::Macro(Closure { definition: Arc::clone(definition), template, scope: Rc::clone(scope) }).into()
    }

    pub(super) fn define_macro(&mut self, definition: &Arc<Macro>, scope: &Rc<Scope>) {
        self.cyclic_scopes.push(Rc::downgrade(scope));
        scope.set(&definition.name, self.closure(definition, scope));
    }

    pub(super) fn call_macro(&mut self, closure: &Closure, args: Args) -> Result<Text> {
        let (scope, defaults) = closure.bind(args)?;
        let result = self.enter(&closure.template, |renderer| {
            for (parameter, default) in defaults {
                scope.set(parameter, renderer.evaluate(default, &scope)?);
            }
            renderer.capture(|renderer| renderer.run(&closure.definition.body, &scope)).map(|(text, _)| text)
        })?;
        self.last_macro_result = self.environment.print_hook.is_some().then(|| result.clone());
        Ok(result)
    }

    /// The `call` tag.
    pub(super) fn call_with_body(
        &mut self,
        callee: &Expr,
        arguments: &Arguments,
        caller: &Arc<Macro>,
        scope: &Rc<Scope>,
        line: u32,
    ) -> Result<()> {
        let callee = self.evaluate(callee, scope)?;
        let mut args = self.arguments(arguments, scope)?;
        args.keywords.push(("caller".into(), self.closure(caller, scope)));
        let text = self.call(&callee, args)?.to_text()?;
        self.output.write(&text, &self.template, line, false)
    }
}

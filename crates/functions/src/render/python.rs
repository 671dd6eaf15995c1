//! Hands a file to a renderer or a template engine that is written in Python.

use brine_jinja::{Dict, Object};
use brine_value::{Map, Value, map};

use super::pipeline;
use crate::{Args, Context, Error, Fault, FaultKind, Plugin, Result, Source, fail};

/// The engines that `template` may name, beside `jinja`.
pub const PYTHON_ENGINES: [&str; 5] = ["cheetah", "genshi", "mako", "py", "wempy"];

pub fn stage(
    context: &Context,
    (name, options): (&str, &str),
    path: &str,
    data: Value,
    variables: &Dict,
) -> Result<Value, Fault> {
    let variables = Object::from(variables.clone()).to_value().map_err(Error::from)?;
    let args = map! {
        "data" => data, "argline" => options, "path" => path, "saltenv" => &context.saltenv, "variables" => variables,
    };
    context.plugin(Plugin::Renderer, name, Args::named(args))?.ok_or_else(|| {
        Fault::new(format!("the renderer '{name}' {}", context.lacks(&pipeline::hint(name))))
            .of_kind(FaultKind::Unsupported)
    })
}

pub fn template(context: &Context, engine: &str, source: &Source, variables: &Map) -> Result<Vec<u8>> {
    let args = map! {
        "text" => &source.text, "path" => &source.name, "saltenv" => &context.saltenv, "variables" => variables.clone(),
    };
    match context.plugin(Plugin::Template, engine, Args::named(args))? {
        Some(Value::Str(text)) => Ok(text.into_bytes()),
        _ => fail!("the template engine '{engine}' {}", context.lacks("")),
    }
}

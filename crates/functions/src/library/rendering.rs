//! The functions that render or load a file of the state tree.

use brine_jinja::{Dict, Object};
use brine_value::Value;
use brine_value::lookup::DELIMITER;

use crate::live::{FromObject, KeyPath, Keywords, live_arguments, live_functions};
use crate::render::{Input, Renderer};
use crate::{Result, TreePath, fail};

live_functions! {
    /// A file of the state tree, or a string, passed through renderers.
    "slsutil.renderer" => render, Reads, NeedsPillar;
    /// A variable that a map file sets.
    "jinja.load_map" => load_map, Reads, NeedsPillar;
    /// A YAML file of the state tree, as `import_yaml` gives it.
    "jinja.import_yaml" => |renderer, File { path }| import(renderer, &path, "jinja|yaml"), Reads, NeedsPillar;
    /// A JSON file of the state tree, as `import_json` gives it.
    "jinja.import_json" => |renderer, File { path }| import(renderer, &path, "jinja|json"), Reads, NeedsPillar;
    /// The value at `formula:a:b` in that formula's `defaults.yaml` or `defaults.json`.
    "defaults.get" => defaults_get, Bare;
}

live_arguments! {
    struct Render {
        /// A `salt://` address.
        path: Option<String>,
        string: Option<String>,
        /// Applies where the first line names no renderers.
        default_renderer: String = "jinja|yaml",
        /// The template's variables; `context` may hold more of them.
        variables: Keywords,
    }

    struct LoadMap {
        path: String,
        /// The variable's name.
        value: String,
    }

    struct File {
        path: String,
    }

    struct DefaultsGet {
        key: String,
        default: Object = "",
    }
}

fn render(renderer: &Renderer, args: Render) -> Result<Object> {
    let variables = args.variables.0;
    if let Some(context) = variables.remove(&"context".into())?.filter(|context| !context.is_none()) {
        variables.update(&context)?;
    }
    let saltenv = Option::<String>::from_object(variables.get_str("saltenv").unwrap_or_default())?;
    let saltenv = saltenv.as_deref().unwrap_or("base");
    let renderer = renderer.nested(saltenv)?;
    let render = |input: Input<'_>| renderer.data_with(input, &args.default_renderer, "", &variables);
    let document = match (args.path.filter(|path| !path.is_empty()), &args.string) {
        (Some(path), _) => match TreePath::from_url(&path, saltenv) {
            Some(file) => render(Input::File(&file?)),
            None => fail!("brine renders only salt:// addresses here, and '{path}' is none"),
        },
        (None, Some(text)) => render(Input::Inline { name: "the string", content: text.as_bytes() }),
        (None, None) => fail!("either 'path' or 'string' is needed"),
    };
    Ok(document?.value.into())
}

fn locate(renderer: &Renderer, path: &str) -> Result<(Renderer, TreePath)> {
    let saltenv = &renderer.context().saltenv;
    Ok((renderer.nested(saltenv)?, TreePath::new(saltenv, path)?))
}

fn load_map(renderer: &Renderer, LoadMap { path, value }: LoadMap) -> Result<Object> {
    let (renderer, file) = locate(renderer, &path)?;
    let Some(exported) = renderer.export(&file, &value)? else { fail!("{file} does not set '{value}'") };
    Ok(exported.into())
}

fn import(renderer: &Renderer, path: &str, pipeline: &str) -> Result<Object> {
    let (renderer, file) = locate(renderer, path)?;
    Ok(renderer.data_with(Input::File(&file), pipeline, "", &Dict::default())?.value.into())
}

fn defaults_get(renderer: &Renderer, DefaultsGet { key, default }: DefaultsGet) -> Result<Object> {
    let (formula, path) = key.split_once(DELIMITER).unwrap_or((&key, ""));
    let mut defaults = Value::Null;
    for format in ["yaml", "json"] {
        let (renderer, file) = locate(renderer, &format!("{formula}/defaults.{format}"))?;
        if renderer.context().files.info(&file)?.is_some() {
            defaults = renderer.data_with(Input::File(&file), format, "", &Dict::default())?.value;
            break;
        }
    }
    if path.is_empty() {
        return Ok(defaults.into());
    }
    Ok(KeyPath::new(&path.into(), DELIMITER).find_in(defaults.into()).unwrap_or(default))
}

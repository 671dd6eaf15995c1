//! Which renderers a file passes through.

use brine_value::suggest::did_you_mean;

use crate::{Result, fail};

pub const DEFAULT: &str = "jinja|yaml";

const PYTHON_RENDERERS: &[&str] = &["py", "pydsl", "pyobjects"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Jinja,
    Yaml,
    Json,
    Gpg,
}

const STAGES: &[(&str, Stage)] =
    &[("jinja", Stage::Jinja), ("yaml", Stage::Yaml), ("json", Stage::Json), ("gpg", Stage::Gpg)];

/// The pipeline that the first line names. `#!/bin/sh` and its like name none.
pub fn shebang(text: &str) -> Option<&str> {
    text.lines().next()?.strip_prefix("#!").filter(|pipeline| !pipeline.starts_with('/'))
}

/// Reads `jinja|yaml`.
pub fn parse(pipeline: &str) -> Result<Vec<Stage>> {
    match pipeline.trim() {
        "yaml_jinja" => Ok(vec![Stage::Jinja, Stage::Yaml]),
        "json_jinja" => Ok(vec![Stage::Jinja, Stage::Json]),
        pipeline => pipeline.split('|').map(|part| stage(part.trim())).collect(),
    }
}

fn stage(part: &str) -> Result<Stage> {
    let (name, options) = part.split_once(' ').unwrap_or((part, ""));
    match STAGES.iter().find(|(known, _)| *known == name) {
        // Salt's other renderers take no notice of options.
        Some((_, Stage::Jinja)) if !options.is_empty() => fail!("the renderer 'jinja' has no option '{options}'"),
        Some((_, stage)) => Ok(*stage),
        None if PYTHON_RENDERERS.contains(&name) => {
            fail!("the renderer '{name}' needs Python, which brine does not run")
        }
        None => {
            let hint = did_you_mean(name, STAGES.iter().map(|(known, _)| *known));
            fail!("the renderer '{name}' is not supported: brine has jinja, yaml, json and gpg{hint}")
        }
    }
}

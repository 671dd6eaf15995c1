//! The config's `ext_pillar`.

mod command;
mod file_tree;

use brine_functions::{Args, Arguments, Fault, Result, fail};
use brine_sls::pillar::External;
use brine_value::Value;

use self::command::{Command, Format};
use self::file_tree::FileTree;
use crate::config::Config;

type Made = Result<Box<dyn External>, Fault>;

pub fn from_config(config: &Config) -> Result<Vec<Box<dyn External>>, Fault> {
    entries(config)?.into_iter().map(|(_, made)| made).collect()
}

/// Each with the name of its kind.
pub fn entries(config: &Config) -> Result<Vec<(String, Made)>, Fault> {
    let entries = config.keys.ext_pillar.iter().cloned().flatten();
    let external = |(name, value): (Value, Value)| {
        let made = external(config, &name.to_string(), value);
        (name.to_string(), made.map_err(|error| config.settings.fault("ext_pillar", format_args!("{name}: {error}"))))
    };
    Ok(entries.map(external).collect())
}

/// Whether this kind is sure to run no command.
pub fn only_reads(kind: &str) -> bool {
    kind == "file_tree"
}

fn external(config: &Config, name: &str, value: Value) -> Result<Box<dyn External>> {
    let args = match value {
        Value::Map(named) => Args::named(named),
        Value::List(positional) => Args::positional(positional),
        single => Args::positional([single]),
    };
    Ok(match name {
        "cmd_yaml" => Box::new(Command::new(Format::Yaml, Arguments::bind(args)?)),
        "cmd_json" => Box::new(Command::new(Format::Json, Arguments::bind(args)?)),
        "file_tree" => Box::new(FileTree::new(config, Arguments::bind(args)?)?),
        _ => fail!("brine has only file_tree, cmd_yaml and cmd_json; a program can stand in for others through those"),
    })
}
